"""What a GEMM kernel asks of the memory ahead of time."""

from edgeq.kernels_neon.asm.assembler import Assembler
from edgeq.kernels_neon.asm.code import (
    PARAMETERS,
    SECOND_SOURCE,
    SOURCE,
    TARGET,
    Hint,
    Scalar,
    hint_for,
)
from edgeq.kernels_neon.contract.convolution import Epilogue
from edgeq.kernels_neon.contract.machine import CACHE_LINE
from edgeq.kernels_neon.contract.memory import View
from edgeq.kernels_neon.contract.windows import Window

_LARGEST_BLOCK_FOR_L1 = 4096  # a larger one would push out the block that is in use
_LARGEST_BLOCK_FOR_TWO_WAYS = 6000
_MOST_ROW_BYTES_FOR_L1 = 16384
# How many bytes ahead: DRAM delivers about a kilobyte while it answers one request.
_STREAM_LEAD, _STEP_LEAD, _TILE_LEAD = 1024, 448, 256
_MOST_RUNS = 24
_LARGEST_BURST = 2 * CACHE_LINE  # of a row; so little is not worth spreading


def prefetch_weights(code: Assembler, block_bytes: int, tiles: int) -> None:
    """The next block arrives while this one is used. Blocks that are used once form a stream."""
    if tiles == 1:
        code.prefetch(PARAMETERS, [_STREAM_LEAD], block_bytes)
        # Where DRAM comes right after L2, L1 has too few miss buffers to keep it busy.
        if not code.core.memory.private_l2_ways:
            code.prefetch(PARAMETERS, [2 * _STREAM_LEAD], block_bytes, Hint.SECOND_LEVEL)
    else:
        hint = Hint.LOAD if block_bytes <= _LARGEST_BLOCK_FOR_L1 else Hint.SECOND_LEVEL
        code.prefetch(PARAMETERS, [block_bytes], block_bytes, hint)


def prefetch_steps(code: Assembler, first: int, size: int, reread_bytes: int) -> None:
    """The weights just ahead, where L1 may have lost them since the last tile.

    An in-order core stands still at every miss. A cache of two ways loses scattered lines of a
    large block to the inputs that pass, and no hardware prefetcher foresees those.
    """
    is_crowded = code.core.memory.l1d_ways <= 2 and reread_bytes > _LARGEST_BLOCK_FOR_TWO_WAYS
    if (code.core.pipeline.in_order or is_crowded) and size >= CACHE_LINE:
        code.prefetch(PARAMETERS, [first + _STEP_LEAD], size, is_spread=False)


def prefetch_for_later_layer(code: Assembler, size: int) -> None:
    """Into the last level of cache, from the pointer that a layer without a residual has spare."""
    hint = Hint.THIRD_LEVEL if code.core.memory.private_l2_ways else Hint.SECOND_LEVEL
    code.prefetch(SECOND_SOURCE, [0], size, hint)


def prefetch_next_rows(code: Assembler, window: Window, source: View, pixels: int) -> None:
    """The inputs that the strip below is the first to read."""
    if _goes_by_rows(window, source):
        rows = range(0, window.span(0), window.dilation[0])
        new = [row + window.stride[0] for row in rows if row + window.stride[0] not in rows]
        size = ((pixels - 1) * window.stride[1] + window.span(1)) * source.pitch
        starts = [row * source.row_pitch for row in new]
        code.prefetch(SOURCE, starts, size, is_spread=size > _LARGEST_BURST)


def _goes_by_rows(window: Window, source: View) -> bool:
    """A lead along the row would miss the start of each new one. Short rows can come whole."""
    rows = window.span(0) + window.stride[0]
    is_dense = source.pitch == source.pixel_bytes
    return window.size[0] > 1 and is_dense and rows * source.row_pitch <= _MOST_ROW_BYTES_FOR_L1


def prefetch_tile(
    code: Assembler,
    window: Window,
    source: View,
    epilogue: Epilogue,
    pixels: range,
    channels: int,
    next_group: int,
) -> None:
    """The inputs and the results of a later tile."""
    if not _goes_by_rows(window, source):
        rows = [row * window.dilation[0] * source.row_pitch for row in range(window.size[0])]
        run = (window.span(1) - 1) * source.pitch + source.pixel_bytes
        _prefetch(code, SOURCE, rows, pixels, window.stride[1] * source.pitch, run, next_group)
    for pointer, view in ((TARGET, epilogue.target), (SECOND_SOURCE, epilogue.residual)):
        if view:
            _prefetch(code, pointer, [0], pixels, view.pitch, channels * view.itemsize, 0)


def _prefetch(
    code: Assembler,
    pointer: Scalar,
    rows: list[int],
    pixels: range,
    pitch: int,
    run: int,
    lead: int,
) -> None:
    """`run` bytes of each pixel in each row."""
    advance = len(pixels) * pitch
    lead = lead or advance * -(-_TILE_LEAD // advance)
    if pitch - run < CACHE_LINE // 2:
        pixels, run = pixels[:1], advance
    starts = [lead + row + pixel * pitch for row in rows for pixel in pixels]
    if len(starts) <= _MOST_RUNS:
        code.prefetch(pointer, starts, run, hint_for(pointer), is_spread=run > CACHE_LINE)
