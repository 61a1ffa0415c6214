"""The kinds of outcome that a model, metric or analysis supports."""

from dataclasses import dataclass, fields

from survbench.data.outcome import Outcome

TITLES = {
    "competing_risks": "competing risks",
    "delayed_entry": "delayed entry",
    "start_stop": "start-stop rows",
    "strata": "strata",
    "weights": "case weights",
}
"""Each field of `Capabilities`, as messages and the docs name it."""


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """The outcome features that a component supports. The default is right censoring only."""

    competing_risks: bool = False
    delayed_entry: bool = False
    start_stop: bool = False
    strata: bool = False
    weights: bool = False

    @classmethod
    def from_outcome(cls, outcome: Outcome) -> Capabilities:
        """Return the capabilities that `outcome` requires."""
        return cls(
            competing_risks=bool(outcome.competing_causes),
            delayed_entry=outcome.entry is not None and not outcome.is_start_stop,
            start_stop=outcome.is_start_stop,
            strata=outcome.stratum is not None,
            weights=outcome.weight is not None,
        )

    def list_unsupported(self, outcome: Outcome) -> list[str]:
        """Return the titles of the features that `outcome` has and these capabilities lack."""
        required = self.from_outcome(outcome)
        return [
            TITLES[field.name]
            for field in fields(self)
            if getattr(required, field.name) and not getattr(self, field.name)
        ]

    def supports_outcome(self, outcome: Outcome) -> bool:
        return not self.list_unsupported(outcome)
