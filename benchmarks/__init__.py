"""Markova beside its peers: `python -m benchmarks`. Each family's file has a generator, `jobs`."""
