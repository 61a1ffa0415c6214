"""Gene selection with false discovery rate control."""
