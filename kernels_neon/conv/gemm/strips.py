"""How many pixels a GEMM's strip gets, so that it suits the cache and threads share few lines."""

import math
from dataclasses import dataclass

from edgeq.kernels_neon.contract.machine import CACHE_LINE, Machine
from edgeq.kernels_neon.contract.memory import View

_UNITS_FOR_THREADS = 16
_LEAST_STRIP = 20
_CLEAN_CUTS_IN_A_SHARE = 6  # then runtime/rounds.c finds one within its slack


def strip_size(pixels: int, limit: int, row: int, tile: int) -> int:
    """Whole tiles and, so that every band of rows shares one kernel, whole rows if they fit."""
    if pixels <= limit * 1.5:
        return pixels
    unit = next(size for size in (math.lcm(row, tile), row, tile) if size <= max(limit, tile))
    return max(limit // unit, 1) * unit


def longest_strip(machine: Machine, pixels: int, depth_bytes: int, channels: int) -> int:
    """Either a strip's inputs stay in L1 while all weights pass, or the other way round."""
    fitting = max(machine.l1d_bytes // 2 // (depth_bytes + CACHE_LINE), _LEAST_STRIP)
    weights_stay_cached = channels * depth_bytes <= machine.last_level_bytes // 2
    limit = fitting if weights_stay_cached else machine.last_level_bytes // 4 // depth_bytes
    return max(min(limit, pixels * -(-channels // 16) // _UNITS_FOR_THREADS), _LEAST_STRIP)


@dataclass(frozen=True)
class Cuts:
    """Where threads can divide a result. A clean cut falls between blocks and cache lines."""

    target: View
    block_channels: int
    is_flat: bool  # a strip may run on from one row into the next

    def even_strip_size(self, pixels: int, size: int, threads: int) -> int:
        """Groups of threads that get as many whole strips each never write the same pixel."""
        groups = threads if pixels >= _LEAST_STRIP * threads else self._strips_for(threads)
        if groups == 1 or pixels > _UNITS_FOR_THREADS * size:
            return size
        return -(-pixels // (groups * max(round(pixels / size / groups), 1)))

    def shared_lines(self, threads: int, planned_for: int) -> int:
        """With too few pixels for a strip each, threads divide every pixel's channels."""
        target, sharing = self.target, threads // self._strips_for(planned_for)
        if target.pixels >= _LEAST_STRIP * threads or self._are_clean(max(sharing, 1)):
            return 0
        return min(target.pixels * threads, target.size // CACHE_LINE)

    def _are_clean(self, parts: int) -> bool:
        """If a pixel's channels go into so many parts."""
        target, share = self.target, self.target.pixel_bytes / parts
        clean = math.lcm(CACHE_LINE, self.block_channels * target.itemsize)
        is_found = share % clean == 0 or share >= _CLEAN_CUTS_IN_A_SHARE * clean
        return parts == 1 or (is_found and target.pitch % CACHE_LINE == 0)

    def _strips_for(self, threads: int) -> int:
        """Two strips read the weights twice, but leave half as many cuts in each pixel."""
        is_long = self.is_flat and self.target.pixels >= _LEAST_STRIP
        helps = threads % 2 == 0 and self._are_clean(threads // 2)
        return 2 if is_long and helps and not self._are_clean(threads) else 1
