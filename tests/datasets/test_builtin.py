import hashlib
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import h5py
import numpy as np
import pandas as pd
import pytest
import rdata
from lifelines import CoxPHFitter

from scripts.builtin_cohorts import load_builtin
from survbench.config.loader import load_experiment
from survbench.datasets.download import (
    CACHE_ENVIRONMENT_VARIABLE,
    CohortDownload,
    CohortUnavailableError,
)
from survbench.datasets.glioma import load_glioma_table
from survbench.datasets.simulators import compute_true_risk, simulate_cohort
from survbench.datasets.whas import load_whas_table
from survbench.ingest.study import load_experiment_data
from survbench.stats.curves import estimate_aalen_johansen


@pytest.mark.parametrize(
    ("dataset", "sizes", "published_c_index"),
    [
        ("metabric", (1523, 381), 0.632),
        ("gbsg", (1546, 686), 0.656),
        ({"builtin": "support", "categorical": []}, (7098, 1775), 0.583),
    ],
)
def test_bundled_cohort_reproduces_published_c_index(dataset, sizes, published_c_index):
    data = load_experiment_data(load_experiment({"dataset": dataset, "models": ["cox"]}))
    cohort, (split,) = data.cohort, data.splits
    frame = pd.DataFrame(cohort.x).add_prefix("x").assign(t=cohort.time, e=cohort.event)
    fit = CoxPHFitter().fit(frame.iloc[split.train], "t", "e")
    assert (len(split.train), len(split.test)) == sizes
    assert fit.score(frame.iloc[split.test], "concordance_index") == pytest.approx(
        published_c_index, abs=1e-3
    )


def test_builtin_column_roles():
    def get_names_by_role(cohort, role):
        return [column.name for column in cohort.columns if column.role == role]

    assert get_names_by_role(load_builtin("metabric"), "gene") == ["EGFR", "PGR", "ERBB2", "MKI67"]
    assert get_names_by_role(load_builtin("gbsg"), "treatment") == ["hormone_therapy"]
    assert [c.name for c in load_builtin("support").columns if c.levels] == ["race", "cancer"]
    assert len(get_names_by_role(load_builtin("nki"), "gene")) == 4919


def test_missing_extra_raises_with_install_hint(monkeypatch):
    monkeypatch.setitem(sys.modules, "SurvSet.data", None)
    with pytest.raises(CohortUnavailableError, match=r"survbench\[paper\]"):
        load_builtin("nki")


@pytest.mark.parametrize("name", ["linear", "gaussian", "treatment"])
def test_true_risk_equals_log_hazard(name):
    simulated = simulate_cohort(name, 6000, seed=0)
    frame = pd.DataFrame({"risk": simulated.risk, "t": simulated.time, "e": simulated.event})
    fit = CoxPHFitter().fit(frame, "t", "e")
    assert abs(fit.params_.risk - 1) < 3 * fit.standard_errors_.risk
    assert simulated.event.mean() == pytest.approx(0.35, abs=1e-3)


def test_simulator_options():
    centre = np.zeros((1, 2))
    assert compute_true_risk("gaussian", centre) == pytest.approx(np.log(5))
    assert compute_true_risk("gaussian", centre, peak=10) == pytest.approx(np.log(10))
    simulated = simulate_cohort("treatment", 100_000, seed=0)
    assert not simulated.risk[simulated.arm == 0].any()
    assert simulated.risk[simulated.arm == 1].mean() == pytest.approx(0, abs=0.01)
    first, same_seed, other_seed = (load_builtin("linear", size=20, seed=s).x for s in (1, 1, 2))
    assert (first.shape, (first == same_seed).all(), (first == other_seed).any()) == (
        (60, 10),
        True,
        False,
    )


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture
def file_server(tmp_path, monkeypatch):
    """A loopback HTTP server of `directory`; `make_download()` describes its current files."""
    monkeypatch.setenv(CACHE_ENVIRONMENT_VARIABLE, str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    directory = tmp_path / "site"
    directory.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=directory))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def make_download():
        checksums = {
            f.name: hashlib.sha256(f.read_bytes()).hexdigest() for f in sorted(directory.iterdir())
        }
        return CohortDownload(
            "demo", f"http://127.0.0.1:{server.server_port}/", checksums, "Its terms."
        )

    def stop_server():
        server.shutdown()
        server.server_close()

    server.directory, server.make_download, server.stop = directory, make_download, stop_server
    yield server
    stop_server()


def test_download_verifies_caches_and_refetches(file_server, capsys):
    (file_server.directory / "a.txt").write_text("data")
    download = file_server.make_download()
    with pytest.raises(CohortUnavailableError, match="checksum"):
        replace(download, sha256={"a.txt": "0" * 64}).fetch_files()
    assert "Its terms." in capsys.readouterr().err
    assert not download.is_cached()
    download.fetch_files()["a.txt"].write_text("damaged")
    assert download.fetch_files()["a.txt"].read_text() == "data"
    file_server.stop()
    assert download.fetch_files()["a.txt"].read_text() == "data"


def test_offline_error_names_url_and_cache_directory(file_server):
    (file_server.directory / "a.txt").write_text("data")
    download = file_server.make_download()
    file_server.stop()
    with pytest.raises(CohortUnavailableError) as error:
        download.fetch_files()
    assert all(
        item in str(error.value) for item in ("a.txt", download.url, str(download.directory))
    )


def test_whas_drops_case_indicator_and_groups_patients(file_server):
    rng = np.random.default_rng(0)
    x, time = rng.normal(size=(30, 5)), rng.random(30)
    with h5py.File(file_server.directory / "whas_train_test.h5", "w") as file:
        for flag, group in enumerate(["train", "test"]):
            file[f"{group}/x"] = np.column_stack([np.full(30, flag), x])
            file[f"{group}/t"], file[f"{group}/e"] = time, np.arange(30) % 2
    table = load_whas_table(file_server.make_download())
    assert table.numbers[:30, :5].tolist() == x.tolist()
    assert len(set(table.get_numbers("patient"))) == 30
    patient_split = table.get_text("patient_split").tolist()
    assert (patient_split[:30], patient_split.count("test")) == (patient_split[30:], 12)


def test_glioma_pools_eligible_patients_and_shared_genes(file_server):
    for name, genes in {"Freije": ["HLA-A", "EGFR", "X"], "Joo": ["EGFR", "HLA.A"]}.items():
        patients = pd.DataFrame(
            {
                "Sample": [f"{name}{k}" for k in range(5)],
                "Grade": ["II", "IV", "I", "IV", "IV"],
                "Recurrence": ["Primary", "Recurrent", "Primary", "Primary", "Primary"],
                "Patient_ID": [1.0, 1, 2, 3, 4],
                "Age": [40, 50, 60, np.nan, 70],
                "survival": [1.0, 2, 3, 4, 5],
                "status": 1.0,
            }
        )
        values = {gene: np.arange(5.0) * len(gene) for gene in genes}
        matrix = patients[["Sample", "survival", "status"]].assign(**values)
        rdata.write_rds(file_server.directory / f"{name}.Rds", {"pData": patients, "expr": matrix})
    for _ in ("parsed", "cached"):
        table = load_glioma_table(file_server.make_download())
        assert table.get_text("sample").tolist() == [
            "Freije0",
            "Freije1",
            "Freije4",
            "Joo0",
            "Joo4",
        ]
        assert table.names[-3:] == ("grade", "EGFR", "HLA-A")
        assert table.get_numbers("HLA-A").tolist() == [0, 5, 20, 0, 20]


def test_mgus2_has_the_causes_and_incidence_of_the_r_package():
    outcome = load_builtin("mgus2").outcome
    assert (outcome.competing_causes, np.bincount(outcome.status).tolist()) == (
        ("death",),
        [409, 115, 860],
    )
    incidence = estimate_aalen_johansen(outcome)
    step = np.searchsorted(incidence.times, 240, side="right")
    assert incidence.values[step, 0] == pytest.approx(0.0998, abs=5e-5)  # survival::survfit
