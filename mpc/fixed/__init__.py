"""Fixed-point mathematics on shares. Each function chooses its own scales inside, and knows nothing of roles.

Error bounds and costs in docstrings are for 16 fraction bits, where a unit is 2^-16.
"""
