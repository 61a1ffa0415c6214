import numpy as np
import pandas as pd
import pytest

from survbench.errors import InputError

GENES = ["TP53", "NA", "TP53", "site", "7157"]


@pytest.fixture
def genes(frame):
    """Samples in rows: 100 of the patients in reverse order, then three unmatched ids."""
    ids = [*frame.patient[:100][::-1], "9991", "9992", "9993"]
    return pd.DataFrame(np.random.default_rng(1).normal(size=(103, 5)), ids, GENES)


@pytest.mark.parametrize("genes_in_rows", [True, False])
@pytest.mark.parametrize("index_label", [False, "name", None])
def test_matrix_is_joined_by_id(genes_in_rows, index_label, genes, frame, load_data, tmp_path):
    (genes.T if genes_in_rows else genes).to_csv(
        tmp_path / "g.tsv", sep="\t", index_label=index_label
    )
    data = load_data(frame, expression=tmp_path / "g.tsv")
    columns = data.cohort.columns
    assert [c.name for c in columns[3:]] == ["TP53", "NA", "TP53 (2)", "site (2)", "7157"]
    assert [c.role for c in columns] == ["clinical"] * 3 + ["gene"] * 5
    assert list(data.ids) == frame.patient[:100].tolist()
    np.testing.assert_array_equal(data.cohort.x[:, 3:], genes.loc[list(data.ids)])
    assert sorted(data.description.dropped.values()) == [3, 20]


def test_cbioportal_files(genes, frame, load_data, tmp_path):
    samples = pd.DataFrame({"PATIENT_ID": [*genes.index, genes.index[0]]})
    samples = samples.assign(SAMPLE_ID=[f"S-{k}" for k in range(104)], GRADE=np.arange(104) % 3)
    (tmp_path / "s.txt").write_text("#A\tB\tC\n#1\t1\t1\n" + samples.to_csv(sep="\t", index=False))
    matrix = pd.DataFrame(np.arange(208.0).reshape(2, 104) % 7, columns=samples.SAMPLE_ID)
    matrix.insert(0, "Entrez_Gene_Id", [7157, 596])
    matrix.insert(0, "Hugo_Symbol", ["TP53", ""])
    matrix.to_csv(tmp_path / "g.txt", sep="\t", index=False)
    files = {"expression": tmp_path / "g.txt", "samples": tmp_path / "s.txt"}
    data = load_data(frame, clinical=["GRADE"], **files)
    assert [column.name for column in data.cohort.columns[3:]] == ["GRADE", "TP53", "596"]
    assert (data.description.rows, data.description.patients) == (100, 100)
    means = [(0 + 103 % 7) / 2, (104 % 7 + 207 % 7) / 2]  # the last patient has two samples
    assert data.cohort.x[-1, 4:].tolist() == means


def test_xena_files_join_by_sample_column(genes, frame, load_data, tmp_path):
    frame.insert(0, "sample", "T." + frame.patient + ".01A")
    genes.set_axis("T-" + genes.index + "-01A").T.to_csv(tmp_path / "g.tsv", sep="\t")
    data = load_data(frame, expression=tmp_path / "g.tsv")
    np.testing.assert_array_equal(data.cohort.x[:, 3:], genes.loc[list(data.ids)])


def test_id_mismatch_error_shows_ids_of_both_files(genes, frame, load_data, tmp_path):
    genes.set_axis("S" + genes.index).T.to_csv(tmp_path / "g.csv")
    with pytest.raises(InputError, match=f"no ids match.*'{frame.patient[0]}'.*'S9993'"):
        load_data(frame, expression=tmp_path / "g.csv")


def test_non_numeric_matrix_cell_raises(genes, frame, load_data, tmp_path):
    matrix = genes.T.astype(object)
    matrix.iloc[1, 50] = "failed"
    matrix.to_csv(tmp_path / "g.csv")
    with pytest.raises(InputError, match=r"g\.csv, row 2 .* 'failed' is not a number"):
        load_data(frame, expression=tmp_path / "g.csv")


def test_annotation_adds_symbols_without_renaming(genes, frame, load_data, tmp_path):
    genes.set_axis([f"{k}_at" for k in range(5)], axis=1).to_csv(tmp_path / "g.csv")
    (tmp_path / "a.csv").write_text("Gene Symbol,ID\nBCL2,0_at\n---,1_at\nBCL2,2_at\nX,9_at\n")
    data = load_data(frame, expression=tmp_path / "g.csv", annotation=tmp_path / "a.csv")
    assert data.description.symbols == {"0_at": "BCL2", "2_at": "BCL2"}
    assert data.cohort.columns[3].name == "0_at"
