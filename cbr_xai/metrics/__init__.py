"""Measures of agreement, robustness, faithfulness and quality, on plain arrays."""
