"""The network models, DeepSurv and `pc-hazard`, and their compiled training loop."""
