"""Checks over the ledger, one to a file. ``audit.Audit`` is the way in."""
