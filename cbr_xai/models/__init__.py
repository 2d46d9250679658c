"""Users' models, from objects and files."""
