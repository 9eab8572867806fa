"""Drives protocols over a network, counts their cost, and checks that the parties agree."""
