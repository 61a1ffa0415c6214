"""Parsing of YAML configs into frozen, validated records."""
