"""What a model's scores are made of, and what its trees hold.

The core finds the numbers. `terms` puts them in the caller's terms: names, levels and classes.
"""
