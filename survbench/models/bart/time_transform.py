"""The time transform g of the three tree models, for which S(t | x) = G(risk(x) + g(t))."""

import numpy as np

from survbench.records import Array, Record

_MIN_POSITIVE = 1e-300
_EXTRAPOLATION_FACTOR = 1e100


class TimeTransform(Record):
    """g(t) per draw: log H(t) for the hazard models, log t - intercept for the AFT model."""

    unit: float
    """The median time of the training rows."""
    parameters: Array
    """(draws, 2): intercept and slope in log time. With `edges`, H's increments between them."""
    edges: Array | None = None
    """Interval edges from 0 to the end of follow-up, in multiples of `unit`. The last interval's
    hazard is extrapolated."""

    def transform_times(self, times: Array) -> Array:
        """Return g(`times`), of shape (draws, times)."""
        scaled_times = np.maximum(np.asarray(times, dtype=float) / self.unit, _MIN_POSITIVE)
        if self.edges is None:
            return self.parameters[:, :1] + self.parameters[:, 1:] * np.log(scaled_times)
        exposure = (scaled_times - self.edges[:-1, None]) / np.diff(self.edges)[:, None]
        exposure[:-1] = exposure[:-1].clip(max=1)
        return np.log(np.maximum(self.parameters @ exposure.clip(min=0), _MIN_POSITIVE))

    def compute_times(self, values: Array) -> Array:
        """Return the times at which g equals `values` (draws, patients)."""
        if self.edges is None:
            return self.unit * np.exp((values - self.parameters[:, :1]) / self.parameters[:, 1:])
        # A distant extra knot makes `np.interp` extrapolate the last interval linearly.
        edges = self.unit * np.append(
            self.edges, self.edges[-1] + _EXTRAPOLATION_FACTOR * np.diff(self.edges)[-1]
        )
        increments = np.column_stack(
            [self.parameters, _EXTRAPOLATION_FACTOR * self.parameters[:, -1]]
        )
        cumulative_hazard = np.cumulative_sum(increments, axis=1, include_initial=True)
        times = np.empty(values.shape)
        for draw, draw_values in enumerate(values):
            times[draw] = np.interp(np.exp(draw_values), cumulative_hazard[draw], edges)
        return times
