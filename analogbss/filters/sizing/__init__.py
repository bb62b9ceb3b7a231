"""Sizes a filter topology for a target."""
