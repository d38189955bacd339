"""The schemes for int8 without SDOT: SMULL and SMLAL into int16, then SADALP into int32.

Two neighbouring int16 lanes belong to one channel, so each multiply takes two input bytes for each
of four channels. The schemes differ in how the bytes get into those lanes.
"""

from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from enum import Enum, auto
from functools import cache, partial
from itertools import product
from typing import ClassVar

import numpy as np

from edgeq.kernels_neon.asm.code import Vector
from edgeq.kernels_neon.contract.memory import Array
from edgeq.kernels_neon.conv.gemm.depth_loop import VECTOR_BYTES, Group, Step, chunk_count
from edgeq.kernels_neon.conv.gemm.operands import Operands
from edgeq.kernels_neon.conv.gemm.schemes import Scheme, Sums, Tile, Work


class _Order(Enum):
    """Of a group's multiplies. It decides what must wait in registers."""

    BY_QUAD = auto()  # all the group's inputs
    BY_PIXEL = auto()  # all its weights
    BY_STEP = auto()  # a partial sum beside each accumulator


class Widening(Scheme):
    keeps_chunk: ClassVar[bool] = True  # each step's input is made from the loaded bytes
    adding: ClassVar[str] = "smlal"  # the instruction for each product after a sum's first

    @property
    def correcting(self) -> Scheme:
        return Pairs(2)

    def registers(self, tile: Tile) -> int:
        return min(self._registers(tile).values())

    def multiply(self, sums: Sums, operands: Operands, group: Group) -> None:
        code, tile, steps = sums.code, sums.tile, range(len(group))
        pixels, quads, needs = range(tile.pixels), range(tile.vectors), self._registers(tile)
        terms = {
            _Order.BY_QUAD: [(p, q, s) for q, p, s in product(quads, pixels, steps)],
            _Order.BY_PIXEL: list(product(pixels, quads, steps)),
            _Order.BY_STEP: [(p, q, s) for s, q, p in product(steps, quads, pixels)],
        }[min(needs, key=needs.__getitem__)]
        inputs: Callable[[int, int], Vector] = cache(
            lambda pixel, step: self._input(sums, operands, pixel, group, step)
        )
        weights: Callable[[int, int], Vector] = cache(partial(self._weights, operands))
        partials: dict[tuple[int, int], Vector] = {}
        complete: deque[tuple[int, int]] = deque()
        for pixel, quad, step in terms:
            for vector, is_upper in self._products(quad):
                half, lanes = ("2", "16b") if is_upper else ("", "8b")
                name = self.adding if (pixel, quad) in partials else "smull"
                code.update(
                    f"{name}{half} {{}}.8h, {{}}.{lanes}, {{}}.{lanes}",
                    partials.setdefault((pixel, quad), Vector()),
                    inputs(pixel, step),
                    weights(step, vector),
                )
            if step == steps[-1]:
                complete.append((pixel, quad))
                if len(complete) == self._in_flight:
                    sums.add_pairs(*complete[0], partials[complete.popleft()])
        for place in complete:
            sums.add_pairs(*place, partials[place])

    def instructions(self, tile: Tile, work: Work) -> dict[str, float]:
        sums = tile.pixels * tile.vectors
        return {
            "multiply": self.products * work.steps * sums,
            "accumulate": work.groups * sums,
            "load": self._loads(tile, work),
            "shift": 1.5 * self._unpacking(tile, work),
        } | self._shuffles(tile, work)

    def _weights(self, operands: Operands, step: int, vector: int) -> Vector:
        code, weights = operands.code, operands.weight(step, vector >> self.is_halved)
        if not self.is_halved:
            return weights
        upper = weights if vector % 2 else code.new("shl {}.16b, {}.16b, #4", weights)
        return code.new("sshr {}.16b, {}.16b, #4", upper)

    @property
    def _in_flight(self) -> int:
        """Enough partial sums to cover a multiply's latency."""
        return 3 if self.depth <= 2 else 2

    def _registers(self, tile: Tile) -> dict[_Order, int]:
        pixels, sums, group = tile.pixels, tile.pixels * tile.vectors, self.group
        chunks = pixels * self.keeps_chunk
        weights = self.step_bytes(tile.channels) // VECTOR_BYTES << self.is_halved
        sums += self.is_halved
        return {
            _Order.BY_QUAD: sums + chunks + (pixels + 1) * group + self._in_flight,
            _Order.BY_PIXEL: sums + pixels + (weights + 1) * group + self._in_flight,
            _Order.BY_STEP: 2 * sums + chunks + pixels + 1,
        }

    @abstractmethod
    def _input(
        self, sums: Sums, operands: Operands, pixel: int, group: Group, step: int
    ) -> Vector: ...

    @abstractmethod
    def _products(self, quad: int) -> list[tuple[int, bool]]:
        """For each multiply of a step: its vector of weights, and if it takes the upper half."""

    @abstractmethod
    def _shuffles(self, tile: Tile, work: Work) -> dict[str, float]: ...


class Pairs(Widening):
    """Two input bytes, repeated for each channel. It wastes nothing on a short run of bytes."""

    name, step_size, most_unrolled_steps = "pairs", 2, 28

    def _input(self, sums: Sums, operands: Operands, pixel: int, group: Group, step: int) -> Vector:
        chunk = sums.input(operands, pixel, group[step])
        return sums.code.new(f"dup {{}}.8h, {{}}.h[{group[step].number}]", chunk)

    def _products(self, quad: int) -> list[tuple[int, bool]]:
        return [(quad // 2, quad % 2 == 1)]

    def _shuffles(self, tile: Tile, work: Work) -> dict[str, float]:
        return {"simple": work.steps * tile.pixels}


class Opposed(Pairs):
    """For weights that may be anything. Two products can overflow int16, and their difference not.

    So each second pair of weights is stored inverted, and what that adds goes with the pixel terms.
    """

    name, adding = "opposed pairs", "smlsl"

    def steps_for(self, size: int) -> int:
        return 2 * -(-size // 4)


class Rotations(Widening):
    """Each channel takes other bytes of the chunk, which then turns by two bytes for the next step.

    So three shuffles serve sixteen bytes, where repeating them takes eight.
    """

    name, step_size, most_unrolled_steps, products, keeps_chunk = "rotations", 4, 16, 2, False

    def steps_for(self, size: int) -> int:
        return 2 * -(-size // 8)

    def places(self, number: int, load_width: int) -> Array:
        channel, half = np.ogrid[:4, :2]
        if load_width == VECTOR_BYTES:
            pair = (4 * half + channel + number) % 8
        else:
            pair = 2 * half + (channel + number) % 2
        places: Array = (2 * pair[..., None] + np.arange(2)).reshape(4, 4)
        return places

    def _input(self, sums: Sums, operands: Operands, pixel: int, group: Group, step: int) -> Vector:
        sums.held[pixel] = self._turned(sums, sums.input(operands, pixel, group[step]), group[step])
        return sums.held[pixel]

    def _turned(self, sums: Sums, last: Vector, step: Step) -> Vector:
        code = sums.code
        if step.chunk.load_width == VECTOR_BYTES:
            turn = "ext {}.16b, {}.16b, {}.16b, #2"
            return code.new(turn, last, last) if step.number else last
        if step.number:
            return code.new("rev32 {}.8h, {}.8h", last)
        return code.new("zip1 {}.4s, {}.4s, {}.4s", last, last)

    def _products(self, quad: int) -> list[tuple[int, bool]]:
        return [(quad, False), (quad, True)]

    def _shuffles(self, tile: Tile, work: Work) -> dict[str, float]:
        whole_chunks = work.steps / 2 - work.chunks
        return {"simple": (work.steps - whole_chunks) * tile.pixels}


class Balanced(Rotations):
    """A table lookup first deals out the chunk, so that large weights share sums with small ones.

    More products then fit int16, even where the weights use all eight bits. The table's indices
    follow the weights of the group in which the chunk starts.
    """

    name, is_balanced = "balanced", True

    def _input(self, sums: Sums, operands: Operands, pixel: int, group: Group, step: int) -> Vector:
        if group[step].number:
            return super()._input(sums, operands, pixel, group, step)
        chunk = operands.input(pixel, group[step].chunk)
        indices = operands.weight(len(group), chunk_count((group[:step],)))
        sums.held[pixel] = sums.code.new("tbl {}.16b, {{{}.16b}}, {}.16b", chunk, indices)
        return sums.held[pixel]

    def _shuffles(self, tile: Tile, work: Work) -> dict[str, float]:
        turns = work.steps - work.chunks
        return {"table": work.chunks * tile.pixels, "simple": turns * tile.pixels}
