"""Word alignment of translated sentences."""
