"""The one path from what callers hold to what the core reads.

`tables` takes a container apart into `columns`, with the help of `frames`. A `schema` is learned
from a training table, and `encoding` reads any later table under it.
"""
