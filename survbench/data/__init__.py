"""The core types: outcomes, cohorts, splits and capabilities."""
