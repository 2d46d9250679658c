"""Explainers and generators by name, and the checks on users' plugins."""
