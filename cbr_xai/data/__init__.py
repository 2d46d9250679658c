"""The table that the demo uses."""
