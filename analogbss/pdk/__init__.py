"""Process descriptions, the model-file parser, corners and mismatch."""
