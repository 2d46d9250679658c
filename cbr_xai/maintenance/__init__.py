"""What changes a case base outside the cycle: populate, prune, update and feedback."""
