"""Attribution explainers, one method per file."""
