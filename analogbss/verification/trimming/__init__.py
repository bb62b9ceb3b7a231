"""Trimming of bias currents and weights with DACs."""
