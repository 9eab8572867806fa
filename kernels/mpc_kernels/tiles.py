"""The packed, register-blocked product over Z/2^64 (after Goto and van de Geijn, and BLIS).

A panel is SIDE lines (rows of the left operand, or columns of the right) stored as one vector for each step of
depth. Two panels make one square tile of the result. Operands are read through tables of offsets, so packing
also transposes, cuts patches out of images and forms the sums of shares.

Tables of subset sums are indexed by the low bits of one component of a share. They are sized for the first-level
cache, but a program that shares this core's cache could still see which lines are read.

The vector instructions are in this file because numba's cache would not notice a change in another.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import int64, types, uint64
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

from mpc_kernels.jit import inline, kernel, reads, writes

Words = NDArray[np.uint64]
Axes = NDArray[np.int64]
Pointer = Any
Vector = Any

# The features that numba compiles for. They are part of its cache's key, so no CPU loads another's tile.
_MULTIPLIES_WORDS = "+avx512dq" in cpu_target.target_context.codegen().magic_tuple()[2]
SIDE = 8 if _MULTIPLIES_WORDS else 4  # one AVX-512 or AVX2 register, or two of NEON's

_GROUP = 4  # steps of depth that share a table of 2^_GROUP subset sums
_TABLE = SIDE << _GROUP
_DEPTH = 128  # a right panel and its tables stay in the first-level cache,
_ROWS = 256  # a block of left panels in the second,
_COLUMNS = 1024  # and a block of right panels in the third

# With x = (p, q) and y = (r, s), `accumulate` adds to its result:
PLAIN = 0  # p @ r
DIFFERENCES = 1  # (p - q) @ (r - s)
HALVES_AND_SUM = 2  # ((p >> 1) + q) @ (r + 2s) + (p & 1) @ (r + s)
HALVES_AND_SECOND = 3  # ((p >> 1) + q) @ (r + 2s) + (p & 1) @ s

# axes[group, i] is an axis's extent and its strides, in words, through x, y and the result; the innermost is first.
BATCH, ROWS, COLUMNS, DEPTH = range(4)
EXTENT, X, Y, RESULT = range(4)

_WORD, _HALF = ir.IntType(64), ir.IntType(32)
_WORDS, _HALVES = ir.VectorType(_WORD, SIDE), ir.VectorType(_HALF, 2 * SIDE)


class _VectorType(types.Type):  # type: ignore[misc]
    """SIDE words in a register."""


register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORDS))
_vector, _pointer = _VectorType(f"words{SIDE}"), types.CPointer(int64)


def _emits(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that writes LLVM instructions callable from kernels, without its first argument."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            # Without this LLVM splits 512-bit vectors in two. llvmlite's own add() rejects the name.
            set.add(builder.function.attributes, f'"min-legal-vector-width"="{64 * SIDE}"')
            value = emit(builder, *arguments)
            return context.get_dummy_value() if result is types.void else value

        return intrinsic(functools.wraps(emit)(lambda *_: (result(*parameters), generate)))

    return define


def _emit_load(builder: Any, words: Any, at: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(words, [at]), _WORDS.as_pointer()), align=1)


def _emit_store(builder: Any, words: Any, at: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(builder.gep(words, [at]), _WORDS.as_pointer()), align=1)


def _emit_word(builder: Any, words: Any, at: Any) -> Any:
    return builder.load(builder.gep(words, [at]), align=1)


def _emit_repeat(builder: Any, word: Any) -> Any:
    vector = builder.insert_element(_WORDS(None), word, _HALF(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_HALF, SIDE)(None))


_load = _emits(_vector, _pointer, int64)(_emit_load)
_store = _emits(types.void, _pointer, int64, _vector)(_emit_store)
_repeat = _emits(_vector, int64)(_emit_repeat)
_add = _emits(_vector, _vector, _vector)(lambda builder, u, v: builder.add(u, v))
_subtract = _emits(_vector, _vector, _vector)(lambda builder, u, v: builder.sub(u, v))
_multiply = _emits(_vector, _vector, _vector)(lambda builder, u, v: builder.mul(u, v))
_halve = _emits(_vector, _vector)(lambda builder, v: builder.lshr(v, _WORDS(1)))
_low_bit = _emits(_vector, _vector)(lambda builder, v: builder.and_(v, _WORDS(1)))
_advance = _emits(_pointer, _pointer, int64)(lambda builder, words, by: builder.gep(words, [by]))
_at_address = _emits(_pointer, uint64)(lambda builder, address: builder.inttoptr(address, _WORD.as_pointer()))


@_emits(_vector, _pointer, int64, _vector)
def _gather(builder: Any, words: Any, at: Any, offsets: Any) -> Any:
    """words[at + offsets], by single loads, which beat the gather instructions on most CPUs."""
    vector = _WORDS(None)
    for lane in map(_HALF, range(SIDE)):
        line = builder.gep(words, [builder.extract_element(offsets, lane)])
        vector = builder.insert_element(vector, _emit_word(builder, line, at), lane)
    return vector


@_emits(types.void, _pointer, int64)
def _prefetch(builder: Any, words: Any, at: Any) -> None:
    address = builder.bitcast(builder.gep(words, [at]), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _HALF, _HALF, _HALF])
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(prefetch, [address, _HALF(0), _HALF(3), _HALF(1)])  # to read, into every level, as data


@_emits(types.void, _pointer, _pointer)
def _tabulate(builder: Any, vectors: Any, table: Any) -> None:
    """table[i] = the sum of those of _GROUP vectors that the bits of i choose."""
    sums = [_WORDS(0)]
    for step in range(_GROUP):
        vector = _emit_load(builder, vectors, _WORD(step * SIDE))
        sums += [builder.add(earlier, vector) for earlier in sums]
    for index, total in enumerate(sums):
        _emit_store(builder, table, _WORD(index * SIDE), total)


class _RowSum:
    """Emits the running sum of one row of a tile.

    AVX2 and NEON cannot multiply words. There u v = low(u) low(v) + 2^32 (low(u) high(v) + high(u) low(v)): one
    widening product, and one product of halves that gives both cross terms, which are summed apart until the end.
    """

    def __init__(self, builder: Any, start: Any) -> None:
        self.builder = builder
        self.words = cgutils.alloca_once_value(builder, start)
        self.cross_terms = cgutils.alloca_once_value(builder, _HALVES(0))

    def add(self, vector: Any) -> None:
        total = self.words if vector.type == _WORDS else self.cross_terms
        self.builder.store(self.builder.add(self.builder.load(total), vector), total)

    def add_product(self, u: Any, v: Any) -> None:
        builder = self.builder
        if _MULTIPLIES_WORDS:
            self.add(builder.mul(u, v))
            return
        halves = builder.bitcast(u, _HALVES)
        swapped = builder.shuffle_vector(halves, halves, _HALVES([lane ^ 1 for lane in range(2 * SIDE)]))
        self.add(builder.mul(swapped, builder.bitcast(v, _HALVES)))
        self.add(builder.mul(builder.and_(u, _WORDS(2**32 - 1)), builder.and_(v, _WORDS(2**32 - 1))))

    def total(self) -> Any:
        builder = self.builder
        cross = builder.bitcast(builder.load(self.cross_terms), _WORDS)
        cross = builder.add(builder.shl(cross, _WORDS(32)), builder.and_(cross, _WORDS(-(2**32))))
        return builder.add(builder.load(self.words), cross)


def _emit_tile(builder: Any, left: Any, right: Any, groups: Any, tile: Any, tables: Any = None) -> None:
    """tile = the product of two panels, plus, given tables, the product with the left panel's bits.

    Winograd (1968) halves the multiplications: a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1, and the last two
    terms are summed once, while packing. Bits choose among subset sums, by the method of the Four Russians.
    """

    def left_word(at: Any, step: int, row: int) -> Any:
        return _emit_word(builder, left, builder.add(at, _WORD(step * SIDE + row)))

    start = _emit_load(builder, right, _WORD(0))
    corrections = [_emit_repeat(builder, left_word(_WORD(0), 0, row)) for row in range(SIDE)]
    sums = [_RowSum(builder, builder.add(start, correction)) for correction in corrections]
    indices = builder.mul(groups, _WORD(_GROUP * SIDE))
    with cgutils.for_range(builder, groups) as loop:
        at = builder.mul(loop.index, _WORD(_GROUP * SIDE))
        for step in range(1, _GROUP, 2):
            b0, b1 = (_emit_load(builder, right, builder.add(at, _WORD(s * SIDE))) for s in (step, step + 1))
            for row, total in enumerate(sums):
                a0, a1 = (_emit_repeat(builder, left_word(at, s, row)) for s in (step, step + 1))
                total.add_product(builder.add(a0, b1), builder.add(a1, b0))
        if tables is not None:
            at = builder.add(indices, builder.mul(loop.index, _WORD(SIDE)))
            for row, total in enumerate(sums):
                total.add(_emit_load(builder, tables, left_word(at, 1, row)))
    for row, total in enumerate(sums):
        _emit_store(builder, tile, _WORD(row * SIDE), total.total())


_tile = _emits(types.void, _pointer, _pointer, int64, _pointer)(
    lambda builder, left, right, groups, tile: _emit_tile(builder, left, right, groups, tile)
)
_tile_with_bits = _emits(types.void, _pointer, _pointer, int64, _pointer, _pointer)(_emit_tile)
_row_starts = _emits(_vector)(lambda builder: _WORDS([row * SIDE for row in range(SIDE)]))


@inline
def _ceiling(count: int, unit: int) -> int:
    return (count + unit - 1) // unit


@inline
def _even_block(count: int, most: int, unit: int) -> int:
    """The size of equal blocks that cover `count`, so that no short block is left over."""
    return _ceiling(_ceiling(count, _ceiling(count, most)), unit) * unit


@inline
def _panel_size(form: int, is_left: bool, groups: int) -> int:
    """A panel is a vector of Winograd's corrections, the values, and then the bits or the vectors that they choose."""
    extra = 0 if form < HALVES_AND_SUM else groups if is_left else groups * _GROUP
    return (1 + groups * _GROUP + extra) * SIDE


@inline
def _locate(axes: Axes, group: int, operand: int, start: int, count: int, offsets: Pointer) -> None:
    """List where `count` consecutive indices of a group lie in an operand. The last is repeated to fill a panel."""
    done = 0
    while done < count:
        index, offset = start + done, 0
        run = min(count - done, axes[group, 0, EXTENT] - index % axes[group, 0, EXTENT])
        for axis in range(axes.shape[1]):
            offset += index % axes[group, axis, EXTENT] * axes[group, axis, operand]
            index //= axes[group, axis, EXTENT]
        stride = axes[group, 0, operand]
        for i in range(run):
            offsets[done + i] = offset + i * stride
        done += run
    for i in range(count, count + SIDE):
        offsets[i] = offsets[count - 1]


@inline
def _adjacent(offsets: Pointer) -> bool:
    gaps = 0
    for lane in range(1, SIDE):
        gaps |= offsets[lane] - offsets[0] - lane
    return gaps == 0


@inline
def _pack_panel(
    form: int, is_left: bool, p: Pointer, q: Pointer, lines: Pointer, steps: Pointer, depth: int, span: Any, to: Pointer
) -> None:
    """Pack the groups in `span` of one panel. Steps past `depth` are zeros."""
    adjacent, line, offsets, zero = _adjacent(lines), lines[0], _load(lines, 0), _repeat(0)
    extras = _advance(to, (1 + _ceiling(depth, _GROUP) * _GROUP) * SIDE)
    correction = _load(to, 0) if span[0] else zero
    for group in range(span[0], span[1]):
        bits = later = zero
        for back in range(_GROUP):
            step = (group + 1) * _GROUP - 1 - back
            first = second = zero
            if step < depth:
                at = steps[step]
                first = _load(p, line + at) if adjacent else _gather(p, at, offsets)
                if form != PLAIN:
                    second = _load(q, line + at) if adjacent else _gather(q, at, offsets)
            if form < HALVES_AND_SUM:
                value = _subtract(first, second)
            elif is_left:
                value, bits = _add(_halve(first), second), _add(_add(bits, bits), _low_bit(first))
            else:
                value = _add(_add(first, second), second)
                _store(extras, step * SIDE, _add(first, second) if form == HALVES_AND_SUM else second)
            _store(to, (1 + step) * SIDE, value)
            if back & 1:
                correction = _subtract(correction, _multiply(value, later))
            later = value
        if form >= HALVES_AND_SUM and is_left:
            _store(extras, group * SIDE, _add(_multiply(bits, _repeat(SIDE)), _repeat(group * _TABLE)))
    _store(to, 0, correction)


@inline
def _pack(
    form: int,
    is_left: bool,
    p: Pointer,
    q: Pointer,
    lines: Pointer,
    count: int,
    steps: Pointer,
    depth: int,
    to: Pointer,
) -> None:
    """Pack a block, reading it in about the order in which it lies in memory."""
    groups = _ceiling(depth, _GROUP)
    size = _panel_size(form, is_left, groups)
    span = 2 if abs(steps[1] - steps[0]) > 8 * abs(lines[1] - lines[0]) else groups
    for start in range(0, groups, span):
        for panel in range(_ceiling(count, SIDE)):
            panel_lines, panel_to = _advance(lines, panel * SIDE), _advance(to, panel * size)
            _pack_panel(form, is_left, p, q, panel_lines, steps, depth, (start, min(start + span, groups)), panel_to)


@inline
def _prefetch_tile(result: Pointer, lines: Pointer, within: Pointer) -> None:
    for line in range(SIDE):
        _prefetch(result, lines[line] + within[0])
        _prefetch(result, lines[line] + within[SIDE - 1])


@inline
def _add_tile(tile: Pointer, result: Pointer, rows: Pointer, height: int, columns: Pointer, width: int) -> None:
    """Add a tile into the result, a line at a time, since a convolution's gradient has lines that overlap."""
    if _adjacent(columns):
        for i in range(height):
            at = rows[i] + columns[0]
            _store(result, at, _add(_load(result, at), _load(tile, i * SIDE)))
    elif _adjacent(rows):
        for j in range(width):
            at = rows[0] + columns[j]
            _store(result, at, _add(_load(result, at), _gather(tile, j, _row_starts())))
    else:
        for i in range(height):
            for j in range(width):
                at = rows[i] + columns[j]
                result[at] = uint64(result[at]) + uint64(tile[i * SIDE + j])


@inline
def _multiply_blocks(
    form: int,
    left: Pointer,
    right: Pointer,
    shape: Any,
    result: Pointer,
    rows: Pointer,
    columns: Pointer,
    tile: Pointer,
) -> None:
    """Add the product of two packed blocks into the result. The room after `tile` is for tables."""
    height, width, groups = shape
    tables = _advance(tile, SIDE * SIDE)
    for j in range(0, width, SIDE):
        b = _advance(right, j // SIDE * _panel_size(form, False, groups))
        if form >= HALVES_AND_SUM:
            for group in range(groups):
                _tabulate(_advance(b, (1 + (groups + group) * _GROUP) * SIDE), _advance(tables, group * _TABLE))
        along_rows = _adjacent(_advance(columns, j))
        for i in range(0, height, SIDE):
            a = _advance(left, i // SIDE * _panel_size(form, True, groups))
            tile_rows, tile_columns = _advance(rows, i), _advance(columns, j)
            lines, within = (tile_rows, tile_columns) if along_rows else (tile_columns, tile_rows)
            _prefetch_tile(result, lines, within)
            if form >= HALVES_AND_SUM:
                _tile_with_bits(a, b, groups, tile, tables)
            else:
                _tile(a, b, groups, tile)
            _add_tile(tile, result, tile_rows, min(SIDE, height - i), tile_columns, min(SIDE, width - j))


@inline
def _size(axes: Axes, group: int) -> int:
    size = 1
    for axis in range(axes.shape[1]):
        size *= axes[group, axis, EXTENT]
    return size


@kernel((int64, reads(int64, 3), *[reads(uint64, 1, "A")] * 4, writes(uint64, 1, "A")))
def accumulate(form: int, axes: Axes, p: Words, q: Words, r: Words, s: Words, result: Words) -> None:
    """Add a product of the given form into the result. An array only marks where its operand starts: `axes` rules."""
    m, n, k = _size(axes, ROWS), _size(axes, COLUMNS), _size(axes, DEPTH)
    most_rows, most_columns = _even_block(m, _ROWS, SIDE), _even_block(n, _COLUMNS, SIDE)
    most_groups = _even_block(k, _DEPTH, _GROUP) // _GROUP
    left_size = most_rows // SIDE * _panel_size(form, True, most_groups)
    right_size = most_columns // SIDE * _panel_size(form, False, most_groups)
    tile_size, list_size = SIDE * SIDE + most_groups * _TABLE, max(most_rows, most_columns, _DEPTH) + 2 * SIDE
    scratch = np.empty(8 + left_size + right_size + tile_size + 4 * list_size, np.int64)
    left = _at_address((scratch.ctypes.data + uint64(63)) & ~uint64(63))
    right, tile = _advance(left, left_size), _advance(left, left_size + right_size)
    lines, steps = _advance(tile, tile_size), _advance(tile, tile_size + list_size)
    rows, columns = _advance(steps, list_size), _advance(steps, 2 * list_size)

    for batch in range(_size(axes, BATCH)):
        _locate(axes, BATCH, X, batch, 1, lines)
        x0, x1 = _advance(_at_address(p.ctypes.data), lines[0]), _advance(_at_address(q.ctypes.data), lines[0])
        _locate(axes, BATCH, Y, batch, 1, lines)
        y0, y1 = _advance(_at_address(r.ctypes.data), lines[0]), _advance(_at_address(s.ctypes.data), lines[0])
        _locate(axes, BATCH, RESULT, batch, 1, lines)
        z = _advance(_at_address(result.ctypes.data), lines[0])
        for column in range(0, n, most_columns):
            width = min(most_columns, n - column)
            _locate(axes, COLUMNS, RESULT, column, width, columns)
            for step in range(0, k, most_groups * _GROUP):
                depth = min(most_groups * _GROUP, k - step)
                _locate(axes, COLUMNS, Y, column, width, lines)
                _locate(axes, DEPTH, Y, step, depth, steps)
                _pack(form, False, y0, y1, lines, width, steps, depth, right)
                _locate(axes, DEPTH, X, step, depth, steps)
                for row in range(0, m, most_rows):
                    height = min(most_rows, m - row)
                    _locate(axes, ROWS, X, row, height, lines)
                    _pack(form, True, x0, x1, lines, height, steps, depth, left)
                    _locate(axes, ROWS, RESULT, row, height, rows)
                    shape = height, width, _ceiling(depth, _GROUP)
                    _multiply_blocks(form, left, right, shape, z, rows, columns, tile)
    scratch[0] = 0  # numba frees an array after its last use, and does not count pointers into it
