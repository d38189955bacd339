"""The ways to multiply on NEON. Each ends with neighbouring channels' sums in a register."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from edgeq.kernels_neon.asm.assembler import Assembler
from edgeq.kernels_neon.asm.code import Reserved, Vector
from edgeq.kernels_neon.contract.convolution import LONGEST_FLOAT16_SUM
from edgeq.kernels_neon.contract.dtype import DType
from edgeq.kernels_neon.contract.memory import Array
from edgeq.kernels_neon.conv.gemm.depth_loop import VECTOR_BYTES, Group, Step
from edgeq.kernels_neon.conv.gemm.operands import Operands
from edgeq.kernels_neon.conv.requantize import Sum

Factor = Vector | Reserved


class Tile(NamedTuple):
    pixels: int
    channels: int
    lanes: int = 4  # channels in a vector of sums

    @classmethod
    def covering(cls, pixels: int, channels: int, lanes: int) -> Tile:
        return cls(pixels, -(-channels // lanes) * lanes, lanes)

    @property
    def vectors(self) -> int:
        """Of one pixel's sums."""
        return self.channels // self.lanes

    def __str__(self) -> str:
        return f"{self.pixels}x{self.channels}"


class Sums:
    """A tile's accumulators, by pixel and quad of channels."""

    def __init__(
        self, code: Assembler, scheme: Scheme, tile: Tile, bias: Callable[[int], Vector] | None
    ) -> None:
        self.code, self.tile, self._scheme, self._bias = code, tile, scheme, bias
        self.held: dict[int, Vector] = {}  # what each pixel's next step is made from
        self._made: dict[tuple[int, int], Vector] = {}
        self._uppers: dict[tuple[int, int], Vector] = {}
        self._lack_bias: set[tuple[int, int]] = set()

    def accumulator(self, pixel: int, quad: int) -> Vector:
        if (pixel, quad) not in self._made:
            if self._bias and not self._scheme.fraction_bits:
                self._made[pixel, quad] = self.code.copy(self._bias(self.tile.lanes * quad))
            else:
                self._made[pixel, quad] = self.code.new("movi {}.4s, #0")
                self._lack_bias.add((pixel, quad))
        return self._made[pixel, quad]

    def upper(self, pixel: int, quad: int) -> Vector:
        if (pixel, quad) not in self._uppers:
            self._uppers[pixel, quad] = self.code.new("movi {}.4s, #0")
        return self._uppers[pixel, quad]

    def add_product(self, pixel: int, quad: int, operands: str, *factors: Factor) -> None:
        """A float sum without a bias starts as its first product."""
        is_float = self._scheme.dtype.is_float
        if self._bias or (pixel, quad) in self._made or not is_float:
            name = "fmla" if is_float else "sdot"
            self.code.update(f"{name} {operands}", self.accumulator(pixel, quad), *factors)
        else:
            self._made[pixel, quad] = self.code.new(f"fmul {operands}", *factors)

    def start_all(self) -> None:
        """A loop can only add to them."""
        for pixel, quad in np.ndindex(self.tile.pixels, self.tile.vectors):
            self.accumulator(pixel, quad)
            if self._scheme.upper_shift:
                self.upper(pixel, quad)

    def add_pairs(self, pixel: int, quad: int, partial: Vector) -> None:
        """SADDLP and a later ADD never take longer than a load and SADALP."""
        if (pixel, quad) in self._made:
            self.code.update("sadalp {}.4s, {}.8h", self._made[pixel, quad], partial)
        else:
            self._made[pixel, quad] = self.code.new("saddlp {}.4s, {}.8h", partial)
            self._lack_bias.add((pixel, quad))

    def result(self, pixel: int, quad: int) -> Sum:
        total, scheme = self._made[pixel, quad], self._scheme
        if scheme.fraction_bits:
            total = self.code.new(f"sshr {{}}.4s, {{}}.4s, #{scheme.fraction_bits}", total)
        if self._bias and (pixel, quad) in self._lack_bias:
            total = self.code.new("add {}.4s, {}.4s, {}.4s", total, self._bias(4 * quad))
        upper = (self.upper(pixel, quad), scheme.upper_shift) if scheme.upper_shift else None
        return Sum(total, self.tile.lanes * quad, upper)

    def input(self, operands: Operands, pixel: int, step: Step) -> Vector:
        if not step.number:
            self.held[pixel] = operands.input(pixel, step.chunk)
        return self.held[pixel]


class Work(NamedTuple):
    """What a depth loop holds, all trips counted."""

    chunks: int
    steps: int
    groups: int


@dataclass(frozen=True)
class Scheme(ABC):
    depth: int = 1  # products summed in int16 before they are widened
    is_halved: bool = False  # the weights are stored at half their width
    name: ClassVar[str]
    step_size: ClassVar[int]  # the input bytes that a step takes for each channel
    most_unrolled_steps: ClassVar[int]  # they come to about 3 KB of code
    dtype: ClassVar[DType] = DType.INT8  # of the inputs and the weights
    products: ClassVar[int] = 1  # that one step adds to each lane
    is_balanced: ClassVar[bool] = False  # whether each block takes a chunk in an order of its own
    upper_shift: ClassVar[int] = 0  # of the second accumulator that each sum has, if any
    input_excess: ClassVar[int] = 0  # what it takes off each input
    lanes: ClassVar[int] = 4  # channels in a vector of sums
    longest_sum: ClassVar[float] = math.inf  # in steps; a longer one goes in parts

    @property
    def fraction_bits(self) -> int:
        """By which its sums come out too large."""
        return 0

    @property
    def group(self) -> int:
        return self.depth // self.products

    @property
    def correcting(self) -> Scheme:
        """The scheme in which cut weights are added. It takes neighbouring bytes."""
        return self

    def steps_for(self, size: int) -> int:
        return -(-size // self.step_size)

    def step_bytes(self, channels: int) -> int:
        """Of packed weights."""
        return -(-channels * self.step_size // (VECTOR_BYTES << self.is_halved)) * VECTOR_BYTES

    def packed_bytes(self, steps: int, chunks: int, channels: int) -> int:
        """With the order of each chunk, if it has one."""
        return steps * self.step_bytes(channels) + self.is_balanced * chunks * VECTOR_BYTES

    def places(self, number: int, load_width: int) -> Array:
        """The bytes of its chunk that a step takes, with a row for each channel of a quad."""
        return np.tile(number * self.step_size + np.arange(self.step_size), (4, 1))

    @abstractmethod
    def registers(self, tile: Tile) -> int: ...

    @abstractmethod
    def multiply(self, sums: Sums, operands: Operands, group: Group) -> None: ...

    @abstractmethod
    def instructions(self, tile: Tile, work: Work) -> dict[str, float]:
        """Roughly what `multiply` emits, by kind."""

    def _unpacking(self, tile: Tile, work: Work) -> float:
        """How many vectors of weights are made from halves."""
        return self.is_halved * work.steps * -(-tile.channels * self.step_size // VECTOR_BYTES)

    def _loads(self, tile: Tile, work: Work) -> float:
        weights = self.packed_bytes(work.steps, work.chunks, tile.channels) / VECTOR_BYTES
        return weights + work.chunks * tile.pixels


class Dot(Scheme):
    """Four input bytes, as one lane, against four channels."""

    name, step_size, most_unrolled_steps = "sdot", 4, 40
    operands, kind = "{{}}.4s, {{}}.16b, {{}}.4b[{lane}]", "dot"

    @property
    def fraction_bits(self) -> int:
        """A weight of four bits is left in the upper half of its byte, which saves a shift."""
        return 4 * (self.is_halved and self.dtype is DType.INT8)

    def registers(self, tile: Tile) -> int:
        sums = tile.vectors * (2 if self.upper_shift else 1)
        return tile.pixels * (sums + 1) + 3 + 2 * self.is_halved

    def multiply(self, sums: Sums, operands: Operands, group: Group) -> None:
        (step,), inputs = group, dict[int, Vector]()
        for quad in range(sums.tile.vectors):
            weights = self._weights(operands, quad)
            for pixel in range(sums.tile.pixels):
                if not quad:
                    inputs[pixel] = sums.input(operands, pixel, step)
                form = self.operands.format(lane=step.number)
                sums.add_product(pixel, quad, form, weights, inputs[pixel])

    def instructions(self, tile: Tile, work: Work) -> dict[str, float]:
        return {
            self.kind: work.steps * tile.pixels * tile.vectors,
            "load": self._loads(tile, work),
            "simple": self._unpacking(tile, work),
        }

    def _weights(self, operands: Operands, vector: int) -> Vector:
        code, stored = operands.code, operands.weight(0, vector >> self.is_halved)
        if not self.is_halved:
            return stored
        if vector % 2:
            return code.new("and {}.16b, {}.16b, {}.16b", stored, code.constant(0xF0, "u1"))
        return code.new("shl {}.16b, {}.16b, #4", stored)


class Float(Dot):
    name, dtype = "fmla", DType.FLOAT32
    operands, kind = "{{}}.4s, {{}}.4s, {{}}.s[{lane}]", "fma"

    def instructions(self, tile: Tile, work: Work) -> dict[str, float]:
        return super().instructions(tile, work) | {
            "simple": 0,
            "convert": self._unpacking(tile, work),
        }

    def _weights(self, operands: Operands, vector: int) -> Vector:
        stored = operands.weight(0, vector >> self.is_halved)
        widen = "fcvtl2 {}.4s, {}.8h" if vector % 2 else "fcvtl {}.4s, {}.4h"
        return operands.code.new(widen, stored) if self.is_halved else stored


class Float16(Float):
    """One input, as a lane, against eight channels. The lane must be in v0 to v15."""

    name, step_size, dtype = "fmla f16", 2, DType.FLOAT16
    lanes, longest_sum = 8, LONGEST_FLOAT16_SUM

    def multiply(self, sums: Sums, operands: Operands, group: Group) -> None:
        (step,), form = group, f"{{}}.8h, {{}}.8h, {{}}.h[{group[0].number}]"
        for vector, pixel in np.ndindex(sums.tile.vectors, sums.tile.pixels):
            if not (step.number or vector):
                sums.code.place(operands.input(pixel, step.chunk), pixel)
            sums.add_product(pixel, vector, form, operands.weight(0, vector), Reserved(pixel))
