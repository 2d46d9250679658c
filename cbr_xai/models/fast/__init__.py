"""Quicker ways to a scikit-learn model's own outputs, each checked against the model."""
