"""Bit slicing: a plane holds one bit of every value, 64 values to a word.

With w words to a plane, value i sits in word i % w at bit i // w. Neighbouring values are thus in neighbouring
words, and every loop here runs along them in vectors.
"""

from typing import Any

import numpy as np
from numba import int64, uint8, uint64

from mpc_kernels.jit import inline, kernel, reads, writes

U = np.uint64
IN, OUT = reads(uint64), writes(uint64)
TILE = 32  # 64 rows of this many words stay in the first-level cache


@inline
def _swap_blocks(tile: Any, size: int, mask: Any) -> None:
    """One of the six passes of a 64 x 64 bit transpose (Warren, Hacker's Delight, 7-3), on each column."""
    for block in range(0, 64 * TILE, 2 * size * TILE):
        upper, lower = tile[block : block + size * TILE], tile[block + size * TILE : block + 2 * size * TILE]
        for i in range(size * TILE):
            difference = ((upper[i] >> U(size)) ^ lower[i]) & mask
            upper[i] ^= difference << U(size)
            lower[i] ^= difference


@kernel((IN, int64, OUT))
def transpose(source: Any, words: int, target: Any) -> None:
    """Values into planes of `words` words each, or back. What `source` lacks is 0; what `target` lacks is dropped."""
    tile = np.empty(64 * TILE, np.uint64)
    for start in range(0, words, TILE):
        width = min(TILE, words - start)
        tile[:] = 0
        for row in range(64):
            piece, line = source[row * words + start : row * words + start + width], tile[row * TILE :]
            for i in range(len(piece)):
                line[i] = piece[i]
        size, mask = 32, U(0x00000000FFFFFFFF)
        while size:
            _swap_blocks(tile, size, mask)
            size //= 2
            mask ^= mask << U(size)
        for row in range(64):
            result, line = target[row * words + start : row * words + start + width], tile[row * TILE :]
            for i in range(len(result)):
                result[i] = line[i]


@kernel((reads(uint8), OUT))
def pack(flags: Any, plane: Any) -> None:
    """Bytes of 0 or 1 into a plane."""
    words = len(plane)
    plane[:] = 0
    for row in range(64):
        piece = flags[row * words : (row + 1) * words]
        for i in range(len(piece)):
            plane[i] |= U(piece[i]) << U(row)


@kernel((reads(uint64, 2), writes(uint8)))
def unpack(planes: Any, numbers: Any) -> None:
    """Up to eight planes, lowest first, into a byte for each value."""
    words = planes.shape[1]
    numbers[:] = 0
    for place in range(len(planes)):
        plane = planes[place]
        for row in range(64):
            piece = numbers[row * words : (row + 1) * words]
            for i in range(len(piece)):
                piece[i] |= np.uint8(((plane[i] >> U(row)) & U(1)) << U(place))


@kernel((*[reads(uint64, 2, "A")] * 4, writes(uint64, 2)))
def add_cross_and(x_first: Any, x_second: Any, y_first: Any, y_second: Any, z: Any) -> None:
    """XOR this party's three of the nine terms of x AND y into z. Planes may be strided, their words not."""
    for plane in range(len(z)):
        x0, x1 = np.ascontiguousarray(x_first[plane]), np.ascontiguousarray(x_second[plane])
        y0, y1 = np.ascontiguousarray(y_first[plane]), np.ascontiguousarray(y_second[plane])
        row = z[plane]
        for i in range(len(row)):
            row[i] ^= (x0[i] & (y0[i] ^ y1[i])) ^ (x1[i] & y0[i])
