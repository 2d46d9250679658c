"""How likely advice is to work after the model is retrained."""
