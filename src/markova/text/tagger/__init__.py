"""Part-of-speech and other taggers."""
