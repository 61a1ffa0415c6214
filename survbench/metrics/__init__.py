"""The metric registry, and each metric as a function of an outcome and a prediction."""
