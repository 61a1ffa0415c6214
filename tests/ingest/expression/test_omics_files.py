import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from survbench.config.dataset import DatasetConfig
from survbench.config.experiment import list_input_files
from survbench.config.loader import load_experiment
from survbench.errors import InputError
from survbench.ingest.expression.sample_ids import EXTRA_TUMOUR_REASON, NOT_TUMOUR_REASON
from survbench.ingest.new_patients import read_patients
from survbench.ingest.proposal.value_suggestions import suggest_value_keys
from survbench.io.reader import read_table


@pytest.fixture
def matrix(frame):
    """20 genes in rows, with versioned Ensembl ids."""
    names = pd.Index([f"ENSG{k:011d}.{k + 1}" for k in range(20)], name="gene_id")
    values = np.random.default_rng(1).normal(size=(20, len(frame))).round(4)
    return pd.DataFrame(values, names, frame.patient.to_numpy())


@pytest.fixture
def write_table(tmp_path):
    def write_matrix_file(table, name="genes.tsv"):
        table.to_csv(tmp_path / name, sep="\t")
        return tmp_path / name

    return write_matrix_file


def read_new_patients(data, source, expression):
    dataset = DatasetConfig(
        path="a.csv", time="time", event="event", id="patient", expression=expression
    )
    columns = data.cohort.columns
    return read_patients(source, dataset, columns, [column.name for column in columns])


def get_warning_values(warnings, code):
    return next(warning.values for warning in warnings if warning.code == code)


def test_summary_rows_are_left_out_and_date_names_reported(matrix, frame, load_data, write_table):
    matrix.index = ["N_noFeature", "1-Mar", "Sep-02", *matrix.index[3:-1], "__no_feature"]
    data = load_data(frame, expression=write_table(matrix))
    np.testing.assert_array_equal(data.cohort.x[:, 3:], matrix[1:-1].T)
    warnings = data.notes
    assert get_warning_values(warnings, "summary_rows")["names"] == ("N_noFeature", "__no_feature")
    assert get_warning_values(warnings, "date_gene_names")["names"] == ("1-Mar", "Sep-02")


def test_new_genes_match_in_any_order_and_ensembl_version(matrix, frame, load_data, write_table):
    data = load_data(frame, expression=write_table(matrix))
    matrix.index = matrix.index.str.replace(r"\..*", ".99", regex=True)
    patients = read_new_patients(data, frame, write_table(matrix[::-1], "new.tsv"))
    np.testing.assert_array_equal(patients.x, data.cohort.x)
    np.testing.assert_array_equal(patients.cohort.x, data.cohort.x)
    wide_table = frame.join(matrix.T, on="patient")
    np.testing.assert_array_equal(read_new_patients(data, wide_table, None).x, data.cohort.x)


def test_at_most_a_tenth_of_genes_may_be_absent(matrix, frame, load_data, write_table):
    data = load_data(frame, expression=write_table(matrix))
    patients = read_new_patients(data, frame, write_table(matrix[2:], "new.tsv"))
    assert np.flatnonzero(np.isnan(patients.x).any(axis=0)).tolist() == [3, 4]
    assert get_warning_values(patients.warnings, "absent_genes")["genes"] == ", ".join(
        matrix.index[:2]
    )
    with pytest.raises(InputError, match=f"no column `{matrix.index[0]}`.*10%"):
        read_new_patients(data, frame, write_table(matrix[3:], "new.tsv"))
    with pytest.raises(InputError, match="no column `site`"):
        read_new_patients(data, frame.drop(columns="site"), write_table(matrix))


def test_repeated_symbols_are_never_matched_by_position(matrix, frame, load_data, write_table):
    matrix = matrix[:3].set_axis(["2-Mar", "2-Mar", "TP53"])
    with_ids = matrix.set_index(pd.Index([54996, 55016, 7157], name="Entrez_Gene_Id"), append=True)
    data = load_data(frame, expression=write_table(with_ids))
    assert [c.name for c in data.cohort.columns[3:]] == ["2-Mar (54996)", "2-Mar (55016)", "TP53"]
    patients = read_new_patients(data, frame, write_table(with_ids[::-1], "new.tsv"))
    np.testing.assert_array_equal(patients.x, data.cohort.x)
    data = load_data(frame, expression=write_table(matrix))
    with pytest.raises(InputError, match=r"no column `2-Mar`.*gene ids"):
        read_new_patients(data, frame, write_table(matrix[::-1], "new.tsv"))


def test_repeated_column_names_require_training_order(frame, load_data):
    frame = frame.rename(columns={"mg/dL": "âge"})
    data = load_data(frame)
    np.testing.assert_array_equal(read_new_patients(data, frame, None).x, data.cohort.x)
    with pytest.raises(InputError, match="two columns are named `âge`"):
        read_new_patients(data, frame.iloc[:, ::-1], None)


def test_symbols_come_from_matrix_or_annotation(matrix, frame, load_data, write_table):
    symbols = pd.Index([f"S{k}" for k in range(20)], name="gene_name")
    annotation = pd.DataFrame({"symbol": ["BCL2"]}, pd.Index(["ENSG00000000001"], name="id"))
    data = load_data(
        frame,
        expression=write_table(matrix.set_index(symbols, append=True)),
        annotation=write_table(annotation, "annotation.tsv"),
    )
    assert [column.symbol for column in data.cohort.columns[3:6]] == ["S0", "BCL2", "S2"]


def test_named_blocks(matrix, frame, load_data, write_table, tmp_path):
    protein = (10 + matrix[:2]).iloc[:, :4:-1].T
    blocks = {"mrna": write_table(matrix), "protein": write_table(protein, "protein.tsv")}
    data = load_data(frame, expression=blocks)
    assert [(c.name, c.block) for c in data.cohort.columns[-3:]] == [
        (f"mrna:{matrix.index[-1]}", "mrna"),
        *((f"protein:{name}", "protein") for name in protein),
    ]
    assert list(data.ids) == frame.patient[5:].tolist()
    np.testing.assert_allclose(data.cohort.x[:, -2:], 10 + data.cohort.x[:, 3:5])
    np.testing.assert_array_equal(read_new_patients(data, frame[5:], blocks).x, data.cohort.x)
    (tmp_path / "a.yaml").write_text(
        "dataset: {path: a.csv, time: t, event: e, id: i, expression: {a: b.tsv}}\nmodels: [cox]"
    )
    assert tmp_path / "b.tsv" in list_input_files(load_experiment(tmp_path / "a.yaml"))


def test_missing_code_in_matrix_must_be_declared(matrix, frame, load_data, write_table):
    matrix.iloc[4, 7] = -999
    with pytest.raises(InputError, match=r"missing: \{expression: \[-999\]\}"):
        load_data(frame, expression=write_table(matrix))
    data = load_data(frame, expression=write_table(matrix), missing={"expression": [-999]})
    assert np.argwhere(np.isnan(data.cohort.x)).tolist() == [[7, 3 + 4]]


@pytest.mark.parametrize("layout", ["patients", "R names", "sample rows", "samples", "one table"])
def test_one_tumour_sample_is_kept_for_each_tcga_patient(layout, frame, load_data, write_table):
    frame["patient"] = "TCGA-AB-" + frame.patient
    rng = np.random.default_rng(2)
    samples = pd.concat(
        frame[["patient"]][rows].assign(sample_type=code)
        for code, rows in [("11A", frame.event == 1), ("06A", slice(5)), ("01A", slice(2, None))]
    )
    samples["sample"] = samples.patient + "-" + samples.sample_type
    samples["TP53"] = samples.sample_type.str[:2].astype(int) + rng.random(len(samples)) / 2
    matrix = samples.set_index(samples["sample"] + "-11R-A00Z-07")[["TP53"]].T
    options = {"features": ["TP53"]}
    if layout == "R names":
        matrix.columns = matrix.columns.str.replace("-", ".")
    if layout != "one table":
        options["expression"] = write_table(matrix)
    if layout == "samples":
        options["samples"] = write_table(samples.set_index("sample")[["patient"]], "samples.tsv")
    elif layout in ("sample rows", "one table"):
        frame = frame.merge(samples if layout == "one table" else samples[["patient", "sample"]])
    data = load_data(frame, **options)
    assert data.cohort.x[:, 0].astype(int).tolist() == [6, 6] + [1] * 118
    normal_count = (samples.sample_type == "11A").sum()
    assert data.description.dropped == {NOT_TUMOUR_REASON: normal_count, EXTRA_TUMOUR_REASON: 3}


def test_filter_selects_rows_of_sample_table(matrix, frame, load_data, write_table):
    samples = pd.concat(frame[["patient"]].assign(tissue=name) for name in ("normal", "tumour"))
    samples.index = pd.Index([f"S{k}" for k in range(len(samples))], name="sample")
    both = pd.concat([matrix + 50, matrix], axis=1).set_axis(samples.index, axis=1)
    files = {"expression": write_table(both), "samples": write_table(samples, "samples.tsv")}
    data = load_data(frame, filter={"tissue": "tumour"}, **files)
    np.testing.assert_array_equal(data.cohort.x[:, 3:], matrix.T)


def test_geo_series_matrix_holds_both_tables(matrix, frame, load_data, tmp_path):
    accessions = ("GSM" + frame.patient).tolist()
    pairs = [
        [f"{key}: {row[key]}" for key in ("site", "time", "event")[k == 0 :]] + [""] * (k == 0)
        for k, row in frame.iterrows()
    ]  # the first sample has no site, so its cells are shifted
    rows = [["!Sample_geo_accession", *accessions], ["!Sample_taxid_ch1", *["9606"] * len(frame)]]
    rows += (["!Sample_characteristics_ch1", *cells] for cells in zip(*pairs, strict=True))
    text = '!Series_title\t"A, B"\n\n' + "".join(
        name + "".join(f'\t"{cell}"' for cell in cells) + "\n" for name, *cells in rows
    )
    values = matrix.set_axis(accessions, axis=1).to_csv(sep="\t", index_label="ID_REF", quoting=2)
    text += f"!series_matrix_table_begin\n{values}!series_matrix_table_end\n"
    (path := tmp_path / "GSE1_series_matrix.txt.gz").write_bytes(gzip.compress(text.encode()))
    assert suggest_value_keys(read_table(path))[-1][:3] == ("expression", None, path.name)
    cohort = load_data(path, id="geo_accession", expression=path).cohort
    assert cohort.time.tolist() == frame.time.tolist()
    assert (cohort.columns[0].name, cohort.columns[0].missing) == ("site", 1 / len(frame))
    np.testing.assert_array_equal(cohort.x[:, 1:], matrix.T)


def test_characteristics_columns_are_expanded():
    columns = {
        "characteristics_ch1": ["age: 63; stage: II", "stage: I"],
        "characteristics_ch1.1": ["ratio: 1:40", "age: NA"],
        "age:ch1": [63, None],
        "note": ["a: b", "a: c"],
    }
    table = read_table(pd.DataFrame(columns))
    assert {name: table.get_ids(name) for name in table.names} == {
        "note": ["a: b", "a: c"],
        "age": ["63", ""],
        "stage": ["II", "I"],
        "ratio": ["1:40", ""],
    }


@pytest.mark.parametrize("matrix_format", ["dense", "csr", "csc"])
def test_anndata_file_holds_both_tables(matrix_format, matrix, frame, load_data, tmp_path):
    values, site = matrix.T.clip(lower=0).to_numpy(), frame.site.astype("category")
    with h5py.File(path := tmp_path / "a.h5ad", "w") as file:
        file["obs/_index"], file["var/_index"] = frame.patient.tolist(), matrix.index.tolist()
        file["obs/time"], file["obs/event/values"] = frame.time, frame.event
        file["obs/event/mask"] = frame.index == 0
        file["obs/site/categories"] = site.cat.categories.tolist()
        file["obs/site/codes"] = site.cat.codes.mask(frame.index == 1, -1)
        file["obs"].attrs["column-order"] = ["time", "event", "site"]
        file["obs"].attrs["_index"] = file["var"].attrs["_index"] = "_index"
        if matrix_format == "dense":
            file["X"] = values
        else:
            stored = sparse.coo_array(values).asformat(matrix_format)
            for key in ("data", "indices", "indptr"):
                file[f"X/{key}"] = getattr(stored, key)
            file["X"].attrs["encoding-type"] = f"{matrix_format}_matrix"
    cohort = load_data(path, id="sample", expression=path).cohort
    assert cohort.event.tolist() == frame.event[1:].tolist()
    assert np.isnan(cohort.x[0, 0])
    assert [cohort.columns[0].levels[int(k)] for k in cohort.x[1:, 0]] == frame.site[2:].tolist()
    np.testing.assert_array_equal(cohort.x[:, 1:], values[1:])
