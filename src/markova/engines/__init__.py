"""The heavy work, on plain arrays. Nothing here knows labels, files or models."""
