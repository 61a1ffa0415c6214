"""One module per output format. Each escapes user-supplied text."""
