"""Checks over the ledger, one to a file. ``audit.Audit`` is the way in."""

SAMPLE = 30  # records that the whole panel runs on
RECENT = 200  # queries that are tested for drift
