"""Hypothesis strategies for arrays whose values are spread evenly in magnitude, edges included."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

SHAPES = hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)
FULL_SHAPES = hnp.array_shapes(min_dims=0, max_dims=3, min_side=1, max_side=4)


def integers(bits=62):
    sizes = st.integers(0, bits).flatmap(lambda width: st.integers(-(2**width) + 1, 2**width - 1))
    return sizes | st.sampled_from([2**bits - 1, 1 - 2**bits, 2 ** (bits - 1), -(2 ** (bits - 1))])


def reals(bits=46):
    """Multiples of a unit below 2^bits in size."""
    last = np.nextafter(2.0**bits, 0)
    return integers(bits + 16).map(lambda word: float(np.clip(word / 2**16, -last, last)))


def arrays(shapes=SHAPES, *, real_bits=46, integer_bits=62, kinds=(float, int, bool)):
    elements = {float: reals(real_bits), int: integers(integer_bits), bool: st.booleans()}
    return st.one_of([hnp.arrays(kind, shapes, elements=elements[kind], fill=st.nothing()) for kind in kinds])


def axis(ndim):
    return st.none() | st.integers(-ndim, ndim - 1) if ndim else st.none()


def axes(ndim):
    return axis(ndim) | hnp.valid_tuple_axes(ndim)
