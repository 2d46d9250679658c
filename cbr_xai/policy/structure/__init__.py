"""The structure of a table, which makes some rows impossible. Each file has one kind of rule."""
