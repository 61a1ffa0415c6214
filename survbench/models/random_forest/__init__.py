"""Random survival forests, bagged survival trees and conditional inference forests."""

from survbench.models.random_forest.settings import (
    Bagging,
    ConditionalForest,
    RandomSurvivalForest,
)

__all__ = ["Bagging", "ConditionalForest", "RandomSurvivalForest"]
