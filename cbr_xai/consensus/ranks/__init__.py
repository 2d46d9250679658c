"""Joining rankings: the Kemeny consensus, clusters of judges, and confidence sets."""
