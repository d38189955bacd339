"""Where one tile's inputs and weights lie, and what stands in for the inputs that are padding."""

from dataclasses import dataclass

import numpy as np

from edgeq.kernels_neon.asm.assembler import Assembler
from edgeq.kernels_neon.asm.code import Scalar, Vector
from edgeq.kernels_neon.conv.gemm.depth_loop import VECTOR_BYTES, Chunk
from edgeq.kernels_neon.conv.gemm.edges import Edges


@dataclass(frozen=True)
class Operands:
    code: Assembler
    source: Scalar
    pixels: range  # of the strip
    pixel_stride: int
    weights: Scalar
    first_weight: int
    step_bytes: int
    edges: Edges | None = None  # only for a depth loop that is unrolled

    def input(self, pixel: int, chunk: Chunk) -> Vector:
        code, pixel = self.code, self.pixels[pixel]
        offset = pixel * self.pixel_stride + chunk.offset
        if not self.edges or (present := self.edges.present(pixel, chunk)).all():
            return code.load(self.source, offset, chunk.load_width)
        fill = code.constant(self.edges.fill, "i1")
        if not present.any():
            return fill
        # The load starts at a byte that exists, since those before it may be out of bounds.
        first = int(present.argmax())
        vector = code.load(self.source, offset + first, chunk.load_width)
        if first:
            shifted = f"ext {{}}.16b, {{}}.16b, {{}}.16b, #{VECTOR_BYTES - first}"
            vector = code.new(shifted, fill, vector)
        if present[first:].all():
            return vector
        mask = code.copy(code.constant(-1 * np.resize(present, VECTOR_BYTES), "i1"))
        return code.update("bsl {}.16b, {}.16b, {}.16b", mask, vector, fill)

    def weight(self, step: int, vector: int) -> Vector:
        offset = step * self.step_bytes + VECTOR_BYTES * vector
        return self.code.load(self.weights, self.first_weight + offset)
