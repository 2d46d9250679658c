"""Quicker ways to a model's own outputs, each checked against the model."""
