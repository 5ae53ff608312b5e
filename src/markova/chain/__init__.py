"""Models whose state is observed."""
