"""Arrays of shares that remember how they are encoded."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


class ShareArray(np.ndarray[Any, np.dtype[np.int64]]):
    """int64 shares. Slices, reshapes and copies keep the two attributes."""

    fraction_bits: int | None
    """None for integers and booleans."""
    source: str | None
    """The file that they were read from."""

    def __new__(cls, words: NDArray[Any], fraction_bits: int | None, source: str | None = None) -> Self:
        array = words.view(np.int64, cls)
        array.fraction_bits, array.source = fraction_bits, source
        return array

    def __array_finalize__(self, parent: object) -> None:
        self.fraction_bits = getattr(parent, "fraction_bits", None)
        self.source = getattr(parent, "source", None)
