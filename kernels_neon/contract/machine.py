"""The board as the planner sees it, and what it costs to bring bytes to its core."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from edgeq.boards import Board
from edgeq.boards.cores import Core

CACHE_LINE = 64
MOST_BANDS = 64
_EARLY_WEIGHTS = 0.65  # the share that they may take of the last level, and of its bus
_LARGE_L2 = 256 << 10
# Shares of the last level: weights beside line buffers, and tensors beside a model's weights.
_CACHED_WEIGHTS, _CACHED_TENSORS = 1 / 6, 1 / 4
_LINE_BUFFERS = 1 / 2.5  # of the cache that bands are sized for
_SLAB_BUFFERS = 1 / 3  # of a core's part of the last level
_PRIVATE_SLAB_BUFFERS = 1 / 4  # of its own L2, if it has one
# The share of lines that no prefetcher asks for, on which an in-order core stands still.
_UNFORESEEN = 0.4


class _Cache(NamedTuple):
    size: int
    miss_cycles: float  # for a line in a stream, beyond those of a hit


def _miss_share(fullness: float) -> float:
    """Sets fill unevenly, so a cache starts to miss before it is full, and not all at once."""
    return min(max(fullness / 0.75 - 1, 0), 1)


@dataclass(frozen=True)
class Machine:
    board: Board
    fast_math: bool  # float kernels may trade a little precision for speed
    model_bytes: int = 0  # the weights that pass through the caches in one inference

    @property
    def core(self) -> Core:
        return self.board.core

    @property
    def l1d_bytes(self) -> int:
        return self.board.l1d_kib * 1024

    @property
    def last_level_bytes(self) -> int:
        return self.board.last_level_kib * 1024

    @property
    def band_bytes(self) -> int:
        """The cache that bands of rows are sized for. A core's own L2 is worth staying near."""
        private = self.board.private_l2_kib * 1024
        return (
            min(2 * private, self.last_level_bytes)
            if private >= _LARGE_L2
            else self.last_level_bytes
        )

    @property
    def line_buffer_bytes(self) -> float:
        return self.band_bytes * _LINE_BUFFERS

    @property
    def slab_buffer_bytes(self) -> float:
        """For each core's line buffers, while all cores work."""
        private = self.board.private_l2_kib * 1024 * _PRIVATE_SLAB_BUFFERS
        return private or self.last_level_bytes / self.board.cores * _SLAB_BUFFERS

    def dram_cycles(self, read: float, written: float, footprint: float) -> float:
        """How long these bytes hold the bus that all cores share, amid `footprint` in use."""
        board = self.board
        nanoseconds = read / board.dram_read_gb_per_s + written / board.dram_write_gb_per_s
        return nanoseconds * board.ghz * _miss_share(footprint / self.last_level_bytes)

    def streaming_cycles(self, size: float, footprint: float) -> float:
        """For `size` bytes that were last touched `footprint` bytes of other traffic ago."""
        line = sum(
            cache.miss_cycles * _miss_share(footprint / cache.size) for cache in self._caches
        )
        return size / CACHE_LINE * line

    def weight_cycles(self, size: int) -> float:
        """For a layer's first reading of its weights."""
        tensors = self.last_level_bytes * _CACHED_TENSORS
        return self.streaming_cycles(size, max(size, self.model_bytes) + tensors)

    def code_cycles(self, size: int) -> float:
        """For a first pass through code. The core waits for about half of each line's way to L1."""
        latency = self.core.memory.private_l2_latency or self.core.memory.last_level_latency
        return size / CACHE_LINE * latency / 2 + self.weight_cycles(size)

    def common_weight_cycles(self, size: int, all_weights: int) -> float:
        """For every core to fetch the same weights into its own L2, over the one bus."""
        private = self.board.private_l2_kib * 1024
        missing = _miss_share(all_weights / private + _CACHED_TENSORS) if private else 0
        lines = size / CACHE_LINE * missing
        return lines * self.core.memory.last_level_line_cycles * self.board.cores

    def most_early_bytes(self, cycles: float) -> int:
        """How much of a later layer's weights is worth fetching in this time."""
        if self.model_bytes <= self.last_level_bytes * (1 - _CACHED_TENSORS):
            return 0
        delivered = cycles * self.board.dram_read_gb_per_s / self.board.ghz
        # A cache that evicts at random loses more of them, and more of what is in use.
        kept = _EARLY_WEIGHTS / (2 if self.core.memory.last_level_is_random else 1)
        return int(min(delivered * _EARLY_WEIGHTS, self.last_level_bytes * kept))

    def tensor_cycles(self, size: int, weight_bytes: int = 0) -> float:
        """For writing or reading a tensor once. If it can go in bands, it stays in the cache."""
        if weight_bytes <= most_weights_in_bands(self.band_bytes, size):
            return self.streaming_cycles(size, min(2 * size, self.last_level_bytes / 2))
        return self.streaming_cycles(size, 2 * size + weight_bytes)

    @cached_property
    def _caches(self) -> list[_Cache]:
        board, memory = self.board, self.core.memory
        sizes, lines, latency = [self.l1d_bytes], [0.0], memory.private_l2_latency
        if board.private_l2_kib:
            sizes.append(board.private_l2_kib * 1024)
            lines.append(self._line_cycles(latency, memory.private_l2_line_cycles))
        sizes.append(self.last_level_bytes)
        latency += memory.last_level_latency
        lines.append(self._line_cycles(latency, memory.last_level_line_cycles))
        transfer = CACHE_LINE / board.dram_read_gb_per_s * board.ghz
        latency += round(board.dram_latency_ns * board.ghz)
        lines.append(max(self._line_cycles(latency, transfer), transfer))
        return [_Cache(size, lines[at + 1] - lines[at]) for at, size in enumerate(sizes)]

    def _line_cycles(self, latency: float, transfer: float) -> float:
        """What the core loses for a line from a level with this latency and time on the bus."""
        if self.core.pipeline.in_order:
            return transfer + _UNFORESEEN * (latency - transfer)
        # It works on meanwhile, the longer the further ahead its prefetcher runs.
        return transfer / self.core.memory.prefetch_l1_strides


def most_weights_in_bands(cache: int, tensor_bytes: int) -> float:
    """Weights that do not stay cached are read once a band, which a huge tensor still repays."""
    return max(cache * _CACHED_WEIGHTS, 2 * tensor_bytes / MOST_BANDS)
