"""Tables of the built-in cohorts: bundled, simulated, from an extra, or downloaded."""
