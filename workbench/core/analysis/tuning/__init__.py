"""Sweeping and tuning: running every point of a space, or a chosen few, in disposable workers."""
