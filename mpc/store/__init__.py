"""Share files, and the reading of owners' own files. Nothing here needs a session or numba."""
