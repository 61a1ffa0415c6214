import numpy as np
import pytest
from scipy.stats import fisher_exact

from survbench.errors import InputError
from survbench.ingest.outcome.dropped_rows import compute_fisher_p_value


@pytest.mark.parametrize(
    ("counts", "totals"),
    [((0, 41), (79, 41)), ((12, 3), (60, 61)), ((5, 5), (20, 20)), ((900, 40), (9000, 700))],
)
def test_fisher_p_value_matches_scipy(counts, totals):
    expected = fisher_exact([counts, np.subtract(totals, counts)]).pvalue
    assert compute_fisher_p_value(counts, totals) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("status", [0, 1])
@pytest.mark.parametrize("name", ["time", "arm"])
def test_status_dependent_loss_raises_unless_allowed(name, status, frame, load_data):
    frame = frame.assign(arm=np.resize([1.0, 2.0], 120))
    frame.loc[frame.index[frame.event == status][:20], name] = np.nan
    with pytest.raises(InputError, match=r"20 of \d+ .*allow_dropped_rows: true"):
        load_data(frame, treatment="arm")
    assert len(load_data(frame, treatment="arm", allow_dropped_rows=True).cohort) == 100


def test_loss_unrelated_to_status_is_accepted(frame, load_data):
    assert len(load_data(frame.assign(time=frame.time.where(frame.index % 3 > 0))).cohort) == 80


def test_loss_in_test_file_is_checked(frame, load_data, tmp_path):
    frame[60:].assign(time=frame.time.where(frame.event == 1)).to_csv(tmp_path / "test.csv")
    with pytest.raises(InputError, match=r"test\.csv.*depends on the status"):
        load_data(frame[:60], test=tmp_path / "test.csv")


def test_blank_status_of_all_survivors_raises_unless_declared(frame, load_data):
    blank_frame = frame.assign(event=np.where(frame.event, "Dead", ""))
    with pytest.raises(InputError, match=r"a time but no status.*censored_values: \[''\]"):
        load_data(blank_frame)
    data = load_data(blank_frame, event_values=["dead"], censored_values=[""])
    assert data.cohort.event.tolist() == frame.event.tolist()
