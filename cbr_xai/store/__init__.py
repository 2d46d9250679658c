"""The case base: database, ledger and search index."""
