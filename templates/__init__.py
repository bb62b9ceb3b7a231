"""Jinja templates: all SPICE text, and the report page."""
