"""Magics, result cards and widgets: they parse and show, nothing more."""
