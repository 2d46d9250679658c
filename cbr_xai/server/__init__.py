"""The HTTP API and the review desk: a thin layer over ``Engine`` and ``Audit``."""
