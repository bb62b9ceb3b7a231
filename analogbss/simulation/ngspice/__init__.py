"""Runs decks in ngspice and validates the results."""
