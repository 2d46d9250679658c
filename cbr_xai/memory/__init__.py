"""What the case base remembers of people: precedents, what each was told, and its review."""
