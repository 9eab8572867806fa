"""The cluster file, keys, encrypted channels, and their in-memory twin."""
