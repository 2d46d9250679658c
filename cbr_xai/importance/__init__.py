"""Global importance, one method per file."""
