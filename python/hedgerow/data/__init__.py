"""What a fit learns from.

A `dataset` holds a table, whole or `batched`. Its `rows` are the labels, weights and offsets, and
its `features` are the columns that trees split, or their target `statistics`.
"""
