"""ABY3 (Mohassel and Rindal, 2018): what each role draws, computes and sends. Nothing here does I/O.

A docstring's cost is that of all three parties together, for each value, and tests hold the protocol to it.
"""
