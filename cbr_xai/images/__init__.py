"""Images as rows: a region is a feature, and its value names the image that supplies it."""
