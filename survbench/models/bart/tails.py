"""Lookup tables of survival against the predictor risk + g(t), with the noise integrated out."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from survbench.records import Array

GRID = np.linspace(-14, 7, 1345)
"""Predictor values in noise SDs. Survival is 1 below the grid and 0 above it."""
_GUMBEL_SD = np.pi / np.sqrt(6)
_NORMAL_NODES = np.linspace(-6, 6, 97)
_ANGLE_COUNT = 9


class SurvivalTable(NamedTuple):
    noise_sd: Array
    """(draws,)."""
    survival: Array
    """(draws, grid), float32: survival where the predictor equals `noise_sd * GRID`."""

    def find_median_predictor(self) -> Array:
        """Return the predictor at which survival is 0.5, (draws,)."""
        return self.noise_sd * np.array([np.interp(-0.5, -row, GRID) for row in self.survival])


def build_normal_table(sigma: Array) -> SurvivalTable:
    """Tabulate 1 - Phi(a / sigma) against the predictor a."""
    return SurvivalTable(sigma.astype(float), np.tile(_set_endpoints(ndtr(-GRID)), (len(sigma), 1)))


def build_frailty_table(sigma: Array) -> SurvivalTable:
    """Tabulate E exp(-exp(a + sigma Z)) against the predictor a, for standard normal Z.

    The trapezoid rule is applied at `_ANGLE_COUNT` values of sigma, with interpolation between.
    """
    angle = np.arctan(sigma.astype(float) / _GUMBEL_SD)
    angle_grid = np.linspace(angle.min(), angle.max() + 1e-6, _ANGLE_COUNT)
    weights = np.exp(-(_NORMAL_NODES**2) / 2)
    standardised = GRID[:, None] + np.sin(angle_grid)[:, None, None] * _NORMAL_NODES
    log_hazard = standardised * (_GUMBEL_SD / np.cos(angle_grid))[:, None, None]
    table = np.exp(-np.exp(log_hazard.clip(-40, 4), dtype=np.float32)) @ (weights / weights.sum())
    interpolation_weights = 1 - np.abs(angle[:, None] - angle_grid) / (
        angle_grid[1] - angle_grid[0]
    )
    return SurvivalTable(
        _GUMBEL_SD / np.cos(angle), _set_endpoints(interpolation_weights.clip(min=0) @ table)
    )


def _set_endpoints(survival: Array) -> Array:
    survival[..., 0], survival[..., -1] = 1, 0
    return survival.astype(np.float32)
