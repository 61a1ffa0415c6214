import pytest

from survbench.config.dataset import DatasetConfig
from survbench.io.decoding import read_text
from survbench.io.reader import read_table


def write_sites(path, sites, encoding):
    path.write_bytes("\n".join(["site,time", *(f"{site},5" for site in sites)]).encode(encoding))
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Zürich", "São Paulo", "Århus", "Nuñez", "Größe", "µg/L"])
def test_one_accented_name(name, encoding, tmp_path):
    path = write_sites(tmp_path / "a.csv", ["Leeds", name], encoding)
    table = read_table(path)
    assert (table.get_ids("site"), table.encoding) == (["Leeds", name], encoding)
    assert read_text(path).splitlines()[2] == f"{name},5"


def test_gbk_is_detected(tmp_path):
    sites = ["北京", "上海", "广州"] * 10
    assert read_table(write_sites(tmp_path / "a.csv", sites, "gbk")).get_ids("site") == sites


@pytest.mark.parametrize(("encoding", "name"), [("cp1250", "Łódź"), ("cp1251", "Москва")])
def test_configured_encoding_does_not_garble_other_files(encoding, name, tmp_path):
    dataset = DatasetConfig(path=tmp_path / "a.csv", time="time", event="e", encoding=encoding)
    for file_name, file_encoding in {"a": encoding, "b": encoding, "c": "utf-8"}.items():
        path = write_sites(tmp_path / f"{file_name}.csv", [name], file_encoding)
        assert read_table(path, dataset).get_ids("site") == [name]
