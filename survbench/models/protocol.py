"""The model interface: a `Model` holds settings and fits a cohort; a `Fitted` predicts."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import ClassVar, Literal, NamedTuple, Protocol

import numpy as np

from survbench.config.preprocessing import LikelihoodFamily, PreprocessingConfig
from survbench.config.search import Search
from survbench.data.capabilities import Capabilities
from survbench.data.cohort import Cohort, Column
from survbench.errors import FitError
from survbench.records import Array, Record
from survbench.store.coefficients import Coefficient
from survbench.warning_records import WarningRecord

RiskScale = Literal[
    "log hazard ratio",
    "log hazard ratio given the frailty",
    "log subdistribution hazard ratio",
    "minus log time ratio",
    "score",
]
CurveType = Literal["hazard steps", "product limit", "continuous"]


@dataclass(frozen=True, init=False, eq=False)
class Prediction:
    """A model's output for some patients. Curves are evaluated at times that the caller knows."""

    risk: Array
    """(patients,). Higher means an earlier event. By default, the mean `event_probability`."""
    survival: Array | None
    """(patients, times): the probability of no event of any cause. None for a bare risk score."""
    incidence: Array | None
    """(patients, times, causes), with the event of interest first. None without competing risks."""

    def __init__(
        self,
        risk: Array | None = None,
        survival: Array | None = None,
        incidence: Array | None = None,
    ) -> None:
        object.__setattr__(self, "survival", survival)
        object.__setattr__(self, "incidence", incidence)
        object.__setattr__(
            self, "risk", self.event_probability.mean(axis=1) if risk is None else risk
        )

    @property
    def event_probability(self) -> Array:
        """(patients, times): the probability of the event of interest by each time."""
        return 1 - self.require_survival() if self.incidence is None else self.incidence[..., 0]

    def compute_restricted_mean(self, times: Array, start_time: float = 0.0) -> Array:
        """Integrate 1 - `event_probability` from `start_time` to the last of `times`.

        Without competing risks, this is the restricted mean survival time. With them, it is the
        length of the range minus the restricted mean time lost to the event of interest. The
        curves are interpolated linearly.
        """
        curves = self.require_survival() if self.incidence is None else 1 - self.event_probability
        half_widths = np.diff(times, prepend=start_time, append=times[-1]) / 2
        return half_widths[0] + (curves * (half_widths[:-1] + half_widths[1:])).sum(axis=-1)

    def require_survival(self) -> Array:
        """Return `survival`, or raise `FitError` for a bare risk score."""
        if self.survival is None:
            raise FitError("the model predicts a risk score and no survival curve")
        return self.survival

    def take(self, rows: Array | slice, times: Array | slice = slice(None)) -> Prediction:
        """Return the prediction for `rows`, with its curves at the time indices `times`."""
        arrays = self.get_arrays()
        risk = arrays.pop("risk")[rows]
        return Prediction(risk, **{name: curves[rows][:, times] for name, curves in arrays.items()})

    def get_arrays(self) -> dict[str, Array]:
        """Return the fields that are set, by name."""
        return {
            field.name: values
            for field in fields(self)
            if (values := getattr(self, field.name)) is not None
        }


class Fitted(Record):
    """A fitted model. `x` is (patients, columns), preprocessed like the training rows."""

    notes: tuple[WarningRecord, ...] = ()
    """Messages that the report shows as warnings."""
    diagnostics: dict[str, float] = {}
    traces: dict[str, Array] = {}
    """Training curves or MCMC traces, each (networks or chains, steps)."""
    coefficients: tuple[Coefficient, ...] = ()

    @property
    def curve_type(self) -> CurveType:
        """How survival relates to the hazard, which matters when causes are combined.

        It is exp(-H) for any cumulative hazard H, the product of (1 - dH), or has no jumps.
        """
        return "hazard steps"

    @abstractmethod
    def predict(self, x: Array, times: Array) -> Prediction:
        """Predict each row of `x`. The result for a row must not depend on the other rows."""

    def predict_median_time(self, x: Array, times: Array) -> Array:
        """Return the first of the increasing `times` with survival at most 0.5, or inf.

        A model with an exact median may return that instead.
        """
        survival = self.predict(x, times).require_survival()
        return np.append(times, np.inf)[(survival > 0.5).sum(axis=1)]

    def predict_interval(
        self, x: Array, times: Array, start_time: float = 0.0
    ) -> tuple[Prediction, Prediction] | None:
        """Return the lower and upper 95% confidence limits of `predict`, if the fit has them.

        The curves are conditional on being event-free at `start_time`.
        """
        return None

    def compute_column_importance(self) -> Array | None:
        """Return a non-negative score (columns,) of how much the fit uses each column, or None.

        It only decides which columns of wide data are inspected.
        """
        return None

    def select_stratum(self, stratum: int) -> Fitted:
        """Return the fit that predicts for one stratum. Only a stratified fit overrides this."""
        return self


class PosteriorDraws(Protocol):
    """Posterior predictions for a set of patients. All methods share one computation of `risk`."""

    @property
    def risk(self) -> Array:
        """(patients, draws)."""

    def predict_survival(self, times: Array) -> Array:
        """Return survival probabilities (patients, draws, times)."""

    def predict_median_draws(self) -> Array:
        """Return median survival times (patients, draws), in the time unit of the data."""

    def predict(self, times: Array) -> Prediction:
        """Return the posterior mean risk and survival."""

    def predict_median_time(self, times: Array) -> Array:
        """Return the median of the posterior mean curve, as in `Fitted.predict_median_time`."""


class PosteriorFit(Fitted):
    """A fitted model that stores posterior draws, which give credible intervals."""

    @property
    def curve_type(self) -> CurveType:
        return "continuous"

    @abstractmethod
    def predict_draws(self, x: Array) -> PosteriorDraws:
        """Return the posterior predictions for `x`. Must be thread-safe."""

    def predict(self, x: Array, times: Array) -> Prediction:
        return self.predict_draws(x).predict(times)

    def predict_median_time(self, x: Array, times: Array) -> Array:
        return self.predict_draws(x).predict_median_time(times)


class NestedSetting(NamedTuple):
    """One key of a setting that is a mapping."""

    value: object
    types: set[type]
    """Those of `int` and `float` that it accepts."""


class Model(Record):
    """A model's settings. Its module imports JAX or numba only when it fits or predicts."""

    title: ClassVar[str] = ""
    """The noun phrase that names the model in the methods text."""
    cost: ClassVar[float] = 2.0
    """Approximate seconds per fit of 1,000 rows. It orders tasks until they have been timed."""
    capabilities: ClassVar[Capabilities] = Capabilities()
    """The outcome features that `fit` handles itself."""
    fitted: ClassVar[type[Fitted]]
    """The record type that `fit` returns and that a stored fit is deserialised into."""
    risk_scale: ClassVar[RiskScale] = "score"
    """The scale of a difference between two risks."""
    family: ClassVar[LikelihoodFamily] = "cox"
    """The univariable model that ranks genes for `screen`."""
    default_search: ClassVar[Search] = {}
    """The ranges that `tune` searches when the config gives none."""
    is_storable: ClassVar[bool] = True
    """Whether the fit is arrays and JSON. Otherwise it is scored, and `predict` is refused."""

    def get_library_versions(self) -> dict[str, str]:
        """Return the versions of further libraries that a fit uses. A change forces a refit."""
        return {}

    def list_nested_settings(self) -> dict[str, NestedSetting]:
        """Return the keys that `search` may name as `setting.key`."""
        return {}

    def predicts_curves(self) -> bool:
        """Return False if the fit gives only a risk, so that `tune` optimises a rank metric."""
        return True

    def get_capabilities(self) -> Capabilities:
        """Return `capabilities`. Override this if they depend on the settings."""
        return self.capabilities

    def get_study_capabilities(self) -> Capabilities:
        """Return what a study may ask of the model. Any model can be fitted once per cause."""
        return replace(self.get_capabilities(), competing_risks=True)

    def adapt_preprocessing(self, preprocessing: PreprocessingConfig) -> PreprocessingConfig:
        """Return the preprocessing to use, given that of the model's config entry."""
        return preprocessing

    def check_columns(self, columns: Sequence[Column], preprocessing: PreprocessingConfig) -> None:
        """Raise `InputError` if a setting does not suit the raw `columns`, before any fit."""

    def check_data_size(self, row_count: int, column_count: int) -> str | None:
        """Return why training data of this size cannot be fitted and how to fix it, or None.

        Called before any fit.
        """
        return None

    def estimate_memory_bytes(self, row_count: int, column_count: int) -> float:
        """Estimate the bytes that one fit needs besides its data.

        A run is rejected if they exceed the available memory.
        """
        return 0.0

    def supports_gpu_batching(self) -> bool:
        """Return whether `fit` uses `batching.map_calls` and is thread-safe."""
        return False

    @abstractmethod
    def fit(self, cohort: Cohort, seed: int) -> Fitted:
        """Fit imputed, encoded and scaled training rows, or raise `FitError` with the cause.

        A column may be constant. `seed` is below 2**32, and is the only source of randomness.
        """
