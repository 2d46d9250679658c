"""Benchmarks: cbr-xai beside its peers, and reproductions of published experiments."""
