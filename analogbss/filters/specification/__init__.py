"""Filter targets and constraints, independent of any circuit."""
