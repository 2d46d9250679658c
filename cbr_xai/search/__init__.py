"""The search for advice: candidates, the objective that ranks them, and their tests."""
