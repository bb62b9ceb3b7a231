"""Process descriptions and the built-in model card."""
