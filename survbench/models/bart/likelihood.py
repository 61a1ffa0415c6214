"""The interface between the sampler and a likelihood."""

from typing import NamedTuple, Protocol

from jax import Array

from survbench.models.bart.backfit import Forest, LikelihoodTerms
from survbench.models.bart.prior import Prior

TARGET_ACCEPTANCE = 0.44


class LatentState(NamedTuple):
    """The chain's state other than the trees."""

    time: Array
    """(rows,), on the likelihood's own scale. Imputed where only bounds were observed."""
    frailty: Array
    """(rows,) in the hazard models."""
    sigma: Array
    baseline: Array
    log_step_sizes: Array
    """Random-walk step sizes, adapted during warm-up."""

    def adapt_step_sizes(self, gain: Array, accepted: Array) -> Array:
        """Return `log_step_sizes`, moved towards `TARGET_ACCEPTANCE` where `gain` is 1."""
        return self.log_step_sizes + 0.1 * gain * (accepted - TARGET_ACCEPTANCE)


class Likelihood(Protocol):
    """A likelihood in scaled time, with the MCMC updates of its parameters."""

    @property
    def row_mask(self) -> Array:
        """(rows,), bool: false for padding."""

    def count_uniforms(self) -> int:
        """Return the number of uniform variates that `update` consumes."""

    def init_state(self, prior: Prior) -> LatentState: ...

    def get_terms(self, latent: LatentState, fit: Array) -> LikelihoodTerms: ...

    def update(
        self,
        latent: LatentState,
        forest: Forest,
        fit_change: Array,
        prior: Prior,
        uniforms: Array,
        adapt: Array,
    ) -> tuple[LatentState, Forest]:
        """Update the latent state after backfitting changed the fit by `fit_change`.

        `adapt` is 1.0 during warm-up and 0.0 afterwards.
        """
