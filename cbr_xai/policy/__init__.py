"""What advice may ask of a person, and the one place that enforces it."""
