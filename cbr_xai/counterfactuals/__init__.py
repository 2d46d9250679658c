"""Counterfactual generators, one method per file."""
