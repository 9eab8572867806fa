"""The release number. Parties refuse to work with a peer that has another."""

__version__ = "0.1.0"
