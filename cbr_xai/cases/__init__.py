"""The case base as the cycle sees it: cases, feedback, and a view at one moment."""
