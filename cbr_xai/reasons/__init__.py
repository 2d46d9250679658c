"""The reasons for one prediction: which explainers run, and how their values are joined."""
