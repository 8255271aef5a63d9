"""Model files. The core reads and writes the trees, and `metadata` what Python keeps with them."""
