"""Picks a scheme, a depth and a tile for one layer by estimated cycles."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

from edgeq.boards.cores import Core, Feature
from edgeq.kernels_neon.asm.code import VECTOR_REGISTERS
from edgeq.kernels_neon.asm.prices import load_delay, loop_exit_cycles, mix_cycles, price
from edgeq.kernels_neon.contract.choices import Cost
from edgeq.kernels_neon.contract.convolution import Filters
from edgeq.kernels_neon.contract.dtype import DType
from edgeq.kernels_neon.contract.grids import pieces
from edgeq.kernels_neon.contract.machine import Machine
from edgeq.kernels_neon.contract.memory import View
from edgeq.kernels_neon.conv.epilogue import requantizing_cycles
from edgeq.kernels_neon.conv.gemm import balancing
from edgeq.kernels_neon.conv.gemm.depth_loop import DepthLoop, Repeat, part_count
from edgeq.kernels_neon.conv.gemm.halfwords import Carrying, Halfwords, SplitDot
from edgeq.kernels_neon.conv.gemm.long_sums import ENDS_MIX, PART_MIX
from edgeq.kernels_neon.conv.gemm.packing import OrderedWeights
from edgeq.kernels_neon.conv.gemm.schemes import Dot, Float, Float16, Scheme, Tile, Work
from edgeq.kernels_neon.conv.gemm.widening import Balanced, Opposed, Pairs, Rotations

_SHAPES = [(pixels, vectors) for vectors in (4, 8, 6, 5, 3, 2, 1) for pixels in range(1, 9)]
_USABLE_REGISTERS = VECTOR_REGISTERS - 2  # the others take loads ahead of their use
_TILE_OVERHEAD = 6
_CORRECTION_OVERHEAD = 14  # its loads wait for each other, and its branch is hard to predict
_LEAST_SUMS = 4  # cover an integer multiply's latency
_HALVES = {DType.INT8: "int4 ", DType.INT16: "", DType.FLOAT32: "float16 "}  # in a kernel's name
_DEPTHS = 4, 6, 8, 16, 32


class Extent(NamedTuple):
    strip: int  # pixels
    channels: int
    strips: float  # that share the weights
    spare_registers: int  # that the epilogue needs besides


@dataclass(frozen=True)
class Tiling:
    scheme: Scheme
    tile: Tile
    cost: Cost  # of one strip of pixels

    def __str__(self) -> str:
        scheme = self.scheme
        name = (_HALVES[scheme.dtype] if scheme.is_halved else "") + scheme.name
        return f"{name} {self.tile}" + (f" depth {scheme.depth}" if scheme.depth > 2 else "")


def _schemes(core: Core, filters: Filters, dtype: DType, strip: int) -> Iterator[Scheme]:
    has_dot, is_halved = Feature.DOT_PRODUCT in core.features, filters.stored is not None
    known = DType.FLOAT32, DType.FLOAT16, DType.INT16, DType.INT8
    assert dtype in known, f"no scheme for {dtype}"
    if dtype is DType.FLOAT16:
        yield Float16()
    elif dtype is DType.FLOAT32:
        yield Float(is_halved=is_halved)
    elif dtype is DType.INT16:
        if has_dot and is_halved:
            yield SplitDot(is_halved=True)
        yield (Carrying if filters.reach.max() >= 2**31 else Halfwords)(is_halved=is_halved)
    elif has_dot:
        yield Dot(is_halved=is_halved)
    elif filters.is_computed:
        yield Opposed(2)
    elif is_halved:  # sixteen products of four bits always fit
        yield from (Rotations(depth, is_halved) for depth in (4, 8, 16))
    else:
        # Where a typical sum would overflow, corrections would outnumber the products.
        largest, is_ragged = max(map(abs, filters.input_range)), filters.weights.shape[3] % 8
        typical = filters.reach.sum() / 128 / filters.weights.size * largest
        for depth in (2, *(each for each in _DEPTHS if typical * each < 32768)):
            # A depth that does not divide a chunk has long trips, which only many pixels repay.
            is_even = depth.bit_count() == 1
            if strip == 1 and not is_even:
                continue
            yield Rotations(depth)
            if is_ragged and is_even:
                yield Pairs(depth)
            if depth in balancing.DEPTHS:
                yield Balanced(depth)


def _never_corrects(filters: Filters, scheme: Scheme) -> bool:
    """However the weights are grouped."""
    if scheme.dtype is not DType.INT8:
        return True
    largest = max(int(filters.weights.max()), -int(filters.weights.min()))
    return largest < 128 and largest * max(map(abs, filters.input_range)) * scheme.depth < 32768


@cache
def _ending_cycles(core: Core, tile: Tile, dtype: DType) -> float:
    """Roughly what the epilogue of a tile takes."""
    quads = tile.pixels * tile.vectors
    if dtype is not DType.INT8:
        return mix_cycles(core, {"store": quads})
    stores = tile.pixels * (tile.channels // 16 + (tile.channels % 16 // 4).bit_count() * 2)
    moving = mix_cycles(core, {"load": tile.channels / 2, "store": stores})
    return quads * requantizing_cycles(core, tile.channels) + moving


def _looping_cycles(core: Core, loop: DepthLoop) -> float:
    """Each trip moves two pointers, counts and branches."""
    trip = 4 / core.pipeline.width
    return sum(
        node.trips * (trip + _looping_cycles(core, node.body)) + loop_exit_cycles(core, node.trips)
        for node in loop
        if isinstance(node, Repeat)
    )


def _product_cycles(core: Core, weights: OrderedWeights, tile: Tile) -> float:
    scheme, sums = weights.scheme, tile.pixels * tile.vectors
    mix = scheme.instructions(tile, weights.work)
    mix["load"] += sums  # the bias, or a segment's scales
    if weights.is_scaled:
        mix |= {"convert": sums, "fma": sums}
    # Too few independent sums leave each instruction waiting for the one before.
    if not scheme.dtype.is_float:
        return weights.segments * mix_cycles(core, mix) * max(1, _LEAST_SUMS / sums)
    chained = weights.work.steps * price(core, "fma").accumulator_latency
    runs_of_loads = mix["load"] / (VECTOR_REGISTERS - scheme.registers(tile))
    parts = part_count(weights.loop)
    widening = parts and parts * mix_cycles(core, PART_MIX) + mix_cycles(core, ENDS_MIX)
    products = max(mix_cycles(core, mix), chained) + runs_of_loads * load_delay(core) / 4
    return products + sums * widening


def _rereading_cycles(
    machine: Machine, tile: Tile, strip: int, channels: int, depth_bytes: int, pixel_bytes: int
) -> float:
    """Each block of channels reads the strip's inputs, and each tile its block's weights."""
    inputs, block = strip * pixel_bytes, tile.channels * depth_bytes
    blocks, tiles = -(-channels // tile.channels), -(-strip // tile.pixels)
    return machine.streaming_cycles(
        (blocks - 1) * inputs, inputs + block
    ) + machine.streaming_cycles(
        (tiles - 1) * channels * depth_bytes, block + tile.pixels * pixel_bytes
    )


class _Pricing:
    """Of one scheme's tiles."""

    def __init__(
        self, machine: Machine, weights: OrderedWeights, source: View, extent: Extent
    ) -> None:
        strip, channels, self._strips, self._spare = extent
        self._machine, self._weights, self._strip, self._channels = (
            machine,
            weights,
            strip,
            channels,
        )
        stored = weights.filters.stored or source.dtype
        self._depth_bytes = stored.bytes_for(weights.filters.matrix.shape[1])
        # Neighbouring windows overlap, so each pixel brings only its stride's columns.
        size, stride = weights.filters.window.size, weights.filters.window.stride
        self._pixel_bytes = source.pixel_bytes * size[0] * min(size[1], stride[1])
        self._overhead = _TILE_OVERHEAD + _looping_cycles(machine.core, weights.loop)
        self._tile_cycles = cache(self._cycles)
        self._corrections = cache(weights.corrections_per_block)

    def tiles(self) -> Iterator[Tile]:
        lanes = self._weights.scheme.lanes
        for tile in (Tile(pixels, vectors * lanes, lanes) for pixels, vectors in _SHAPES):
            is_needed = tile.pixels <= self._strip and tile.channels < self._channels + lanes
            totals = tile.pixels * tile.vectors * self._weights.is_scaled
            registers = self._weights.scheme.registers(tile) + totals + self._spare
            if is_needed and registers <= _USABLE_REGISTERS:
                yield tile

    def tiling(self, tile: Tile, is_corrected: bool = True) -> Tiling:
        strip, channels, computing = self._strip, self._channels, 0.0
        corrections = self._corrections(tile.channels) if is_corrected else 0
        for (_, across, pixels), (_, down, width) in product(
            pieces(strip, tile.pixels), pieces(channels, tile.channels)
        ):
            main, correction = self._tile_cycles(Tile.covering(pixels, width, tile.lanes))
            computing += across * down * (main + corrections * correction)
        packed = self._weights.size(tile.channels) / tile.channels
        sizes = strip, channels, round(packed), self._pixel_bytes
        streaming = _rereading_cycles(self._machine, tile, *sizes)
        beyond = (packed - self._depth_bytes) * channels  # the layer's own price covers the rest
        streaming += self._machine.weight_cycles(round(beyond)) / self._strips
        return Tiling(self._weights.scheme, tile, Cost(computing, streaming))

    def _cycles(self, tile: Tile) -> tuple[float, float]:
        """Without corrections, and of each correction."""
        core, scheme = self._machine.core, self._weights.scheme
        main = _product_cycles(core, self._weights, tile) + _ending_cycles(core, tile, scheme.dtype)
        correction = mix_cycles(core, scheme.correcting.instructions(tile, Work(1, 1, 1)))
        return main + self._overhead, correction + _CORRECTION_OVERHEAD


def best_tilings(
    machine: Machine, filters: Filters, source: View, extent: Extent, has_edges: bool
) -> list[Tiling]:
    """The cheapest tiling, and then the next scheme's.

    With edges, each input must have its own place in the code, and there may be no such tiling.
    """
    schemes = _schemes(machine.core, filters, source.dtype, extent.strip)
    if has_edges:
        schemes = (each for each in schemes if _never_corrects(filters, each))
    orders = (OrderedWeights(filters, source, scheme) for scheme in schemes)
    pricings = (
        _Pricing(machine, weights, source, extent)
        for weights in orders
        if not (has_edges and any(isinstance(node, Repeat) for node in weights.loop))
    )
    # Counting corrections is slow, so it is left out wherever a tile loses even without them.
    hopes = [(each.tiling(tile, False), each) for each in pricings for tile in each.tiles()]
    best: list[Tiling] = []
    for hope, pricing in sorted(hopes, key=lambda pair: pair[0].cost.cycles):
        if len(best) == 2 and hope.cost.cycles >= best[1].cost.cycles:
            break
        ranked = sorted([*best, pricing.tiling(hope.tile)], key=lambda each: each.cost.cycles)
        best = [ranked[0], *[each for each in ranked if each.scheme != ranked[0].scheme][:1]]
    return best
