"""Units, numerics, file output, TOML input, progress reporting and the worker pool."""
