"""Where a strip of windows reaches into padding, for a GEMM that reads its input in place."""

from dataclasses import dataclass

import numpy as np

from edgeq.kernels_neon.contract.memory import Array
from edgeq.kernels_neon.contract.problems import Convolution
from edgeq.kernels_neon.contract.windows import NO_PADDING, Window, present
from edgeq.kernels_neon.conv.gemm.depth_loop import Chunk


@dataclass(frozen=True)
class Edges:
    """Which of the input under a strip exists, counted from its first window's corner."""

    window: Window
    pixel_bytes: int
    rows: range
    columns: range
    fill: int  # each byte of the padding

    def cuts_columns(self, pixels: range) -> bool:
        stride, span = self.window.stride[1], self.window.span(1)
        return not (
            pixels[0] * stride in self.columns and pixels[-1] * stride + span - 1 in self.columns
        )

    def present(self, pixel: int, chunk: Chunk) -> Array:
        """For each byte of the chunk."""
        window, taps = self.window, (chunk.k + np.arange(chunk.size)) // self.pixel_bytes
        rows = taps // window.size[1] * window.dilation[0]
        columns = taps % window.size[1] * window.dilation[1] + pixel * window.stride[1]
        return np.isin(rows, self.rows) & np.isin(columns, self.columns)


def present_rows(problem: Convolution, row: int) -> range:
    """Under the windows of this row of the result."""
    window, source = problem.filters.window, problem.source
    return present(row * window.stride[0] - source.padding.top, window.span(0), source.view.height)


def extra_tiles(problem: Convolution) -> int:
    """How many more copies of a tile's code the padding takes, one for each way of meeting it."""
    rows = {present_rows(problem, row) for row in range(problem.target.height)}
    padding = problem.source.padding
    return len(rows) * (1 + bool(padding.left) + bool(padding.right)) - 1


def edges_of(problem: Convolution, rows: range, column: int, pixels: int) -> Edges | None:
    """For a strip of `pixels` results from `column`. None if it touches no padding."""
    window, source = problem.filters.window, problem.source
    span = (pixels - 1) * window.stride[1] + window.span(1)
    columns = present(column * window.stride[1] - source.padding.left, span, source.view.width)
    if source.padding == NO_PADDING or (len(rows), len(columns)) == (window.span(0), span):
        return None
    pixel_bytes = source.view.dtype.bytes_for(problem.filters.weights.shape[3])
    return Edges(window, pixel_bytes, rows, columns, source.fill)
