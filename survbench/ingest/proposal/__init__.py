"""The config that `init` proposes for a table."""
