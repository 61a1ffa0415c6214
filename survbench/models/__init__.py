"""Survival models: one module each, with a common protocol and a registry."""
