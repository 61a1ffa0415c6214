"""Report sections as formatted text cells, shared by all output formats."""
