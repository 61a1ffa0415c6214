"""A model with injectable faults. The tests install it through an entry point."""

import os
import signal
import time
import uuid
from pathlib import Path
from typing import ClassVar

import numpy as np

from survbench.errors import FitError
from survbench.models.protocol import Fitted, Model, Prediction
from survbench.records import Array


class FaultyFit(Fitted):
    slopes: Array

    def predict(self, x, times):
        risk = x @ self.slopes
        return Prediction(risk, np.exp(-np.outer(np.exp(risk), times) / 20))


class FaultyModel(Model):
    """Creates a file in $FIT_LOG per fit. Fits after the second block while `hold` exists."""

    fitted: ClassVar = FaultyFit

    delay_seconds: float = 0.0
    fault: str = ""
    gigabytes: float = 0.0

    def estimate_memory_bytes(self, row_count, column_count):
        return self.gigabytes * 1e9

    def fit(self, cohort, seed):
        if log_directory := os.environ.get("FIT_LOG"):
            Path(log_directory, f"{os.getpid()}-{uuid.uuid4().hex}").touch()
            while (
                len(list(Path(log_directory).iterdir())) > 2
                and Path(log_directory, "..", "hold").exists()
            ):
                time.sleep(0.02)
        time.sleep(self.delay_seconds)
        slopes = np.random.default_rng(seed).normal(size=cohort.x.shape[1]) / 10
        fault = self.fault or os.environ.get("FAULT")
        if fault == "diverge" or (fault == "sometimes" and seed % 2):
            raise FitError("the loss diverged")
        if fault == "memory":
            raise MemoryError
        if fault == "bug":
            slopes = slopes[len(slopes)]
        if fault == "interrupt":
            raise ImportError("initialization failed") from KeyboardInterrupt()
        if fault == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "unserialisable":
            return FaultyFit(slopes=slopes, traces={"loss": np.zeros((1, 1), "datetime64[s]")})
        return FaultyFit(slopes=slopes * np.nan if fault == "nan" else slopes)
