"""Writes any design in the formats of other tools."""
