"""Ways to join explainers that disagree."""
