"""Three-party computation on secret shares, with NumPy's interface."""
