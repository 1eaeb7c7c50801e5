"""Plugins: finding, installing and calling them, delivering to them, and merging what they recall."""
