"""cbr-xai."""
