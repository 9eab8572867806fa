"""Pearson's test, for what a protocol opens on purpose."""


def is_uniform(counts, outcomes):
    """Whether every one of so many outcomes occurs, about equally often. It errs less than once in a million."""
    expected, freedom = sum(counts.values()) / outcomes, outcomes - 1
    chi_square = sum((count - expected) ** 2 / expected for count in counts.values())
    return len(counts) == outcomes and chi_square < freedom + 2 * (14 * freedom) ** 0.5 + 28  # Laurent and Massart
