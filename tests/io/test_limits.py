import gzip
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

MEMORY_CAP_BYTES = 300_000_000
COLUMN_COUNT, ROW_COUNT = 1000, 64_000
"""64 million cells need 512 MB as float64. The child process lowers the limit to 60 million."""

READ_UNDER_CAP = f"""
import resource, sys
import openpyxl, psutil, pyarrow.parquet
from survbench.errors import InputError
from survbench.io import limits
from survbench.io.reader import read_table

limits.MAX_CELLS = 60_000_000
cap = psutil.Process().memory_info().data + {MEMORY_CAP_BYTES}
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
for path in sys.argv[1:]:
    try:
        read_table(path)
    except InputError as error:
        print(error)
"""


def write_oversized_files(directory):
    names = [f"g{j}" for j in range(COLUMN_COUNT)]
    header, rows = ",".join(names).encode() + b"\n", (b"0," * (COLUMN_COUNT - 1) + b"0\n") * 1000
    paths = [directory / f"a.{suffix}" for suffix in ("csv", "csv.gz", "parquet", "xlsx")]
    for path, convert in zip(paths, (bytes, gzip.compress), strict=False):
        path.write_bytes(convert(header) + convert(rows) * (ROW_COUNT // 1000))
    column = pa.array(np.zeros(ROW_COUNT, dtype=bool))
    pq.write_table(pa.table([column] * COLUMN_COUNT, names), paths[2])
    workbook = openpyxl.Workbook()
    workbook.active.append(names)
    workbook.save(directory / "header.xlsx")
    sparse_rows = b"<row><c><v>0</v></c></row>" * ROW_COUNT
    with (
        zipfile.ZipFile(directory / "header.xlsx") as source,
        zipfile.ZipFile(paths[3], "w") as out,
    ):
        for name in source.namelist():
            out.writestr(
                name, source.read(name).replace(b"</sheetData>", sparse_rows + b"</sheetData>")
            )
    return paths


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA covers mapped memory on Linux")
def test_oversized_file_is_refused_before_it_is_loaded(tmp_path):
    paths = write_oversized_files(tmp_path)
    command = [sys.executable, "-c", READ_UNDER_CAP, *paths]
    result = subprocess.run(command, capture_output=True, text=True)
    paths[0].unlink()
    assert result.returncode == 0, result.stderr
    assert [line.split(" cells")[0] for line in result.stdout.splitlines()] == [
        f"{path}: more than 60,000,000" for path in paths
    ]
