"""Writes programs as one assembly file and its constants. See runtime/program.h for the layout.

Nothing from the model's text reaches the assembly: there are only numbers and our own labels.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from edgeq.boards import Board
from edgeq.boards.cores import ARM, ARM_PARTS, HWCAPS
from edgeq.kernels_neon.contract.flow import Entry
from edgeq.kernels_neon.contract.grids import Axis
from edgeq.kernels_neon.contract.machine import CACHE_LINE
from edgeq.kernels_neon.contract.memory import READ_SLACK, Address, Region, View
from edgeq.kernels_neon.contract.program import POINTERS, Job, Kernel, LayerStage, Program
from edgeq.kernels_neon.contract.vision import Vision
from edgeq.kernels_neon.link.notation import c_string
from edgeq.kernels_neon.link.vision import vision_lines

CONSTANTS_FILE = "constants.bin"
VARIANTS_LABEL, BOARDS_LABEL = "eq_variants", "boards"

_AXES = 3
_INSTRUCTION_BYTES = 4
_CACHED_SHARE = 1 / 8  # sets fill unevenly, so a cache loses lines long before it is full
_CALL_CYCLES = 4
_JOBS_FOR_WHOLE_LINES = 16  # times as many are worth it


class Image(NamedTuple):
    assembly: str  # its labels are all local, and it takes in `constants` as CONSTANTS_FILE
    constants: bytes

    @property
    def sha256(self) -> str:
        digest = hashlib.sha256(self.assembly.encode())
        digest.update(self.constants)
        return digest.hexdigest()


def _with_three_axes(job: Job) -> Iterator[Job]:
    *outer, inner = job.axes
    outer = [axis for axis in outer if axis.length > 1]
    if len(outer) < _AXES:
        yield replace(job, axes=(Axis(1, ()), Axis(1, ()), *outer, inner)[-_AXES:])
        return
    shortest = outer.pop(min(range(len(outer)), key=lambda at: _unrolling_price(outer[at])))
    for index in range(shortest.length):
        strides = zip(job.pointers, _all_strides(shortest), strict=False)
        pointers = tuple(pointer and pointer.plus(index * stride) for pointer, stride in strides)
        yield from _with_three_axes(replace(job, pointers=pointers, axes=(*outer, inner)))


def _unrolling_price(axis: Axis) -> int:
    """Its steps become jobs, which other threads may take. So they had better not share lines."""
    _, target, *_ = _all_strides(axis)
    return axis.length * (_JOBS_FOR_WHOLE_LINES if abs(target) < CACHE_LINE else 1)


def _all_strides(axis: Axis) -> tuple[int, ...]:
    return (*axis.strides, *[0] * POINTERS)[:POINTERS]


def _stays_cached(program: Program) -> bool:
    """Whether its code, weights and tensors outlast an inference in the last level of cache."""
    texts = {job.kernel.text for stage in program.stages for job in stage.jobs}
    constants = {it for stage in program.stages for it in stage.regions() if it.data is not None}
    size = sum(_INSTRUCTION_BYTES * text.count("\n") for text in texts)
    size += sum(region.size for region in constants) + program.arena_bytes
    return size <= program.board.last_level_kib * 1024 * _CACHED_SHARE


class _Pool:
    """The kernels and constants of all of a model's programs. Equal ones are stored once."""

    def __init__(self) -> None:
        self.labels: dict[str, str] = {}  # by kernel text
        self.constants: list[bytes] = []  # joined once, as they can be large
        self._starts: dict[bytes, int] = {}
        self._size = 0

    def label(self, kernel: Kernel) -> str:
        return kernel.symbol or self.labels.setdefault(kernel.text, f"kernel{len(self.labels)}")

    def start(self, data: bytes) -> int:
        if data not in self._starts:
            padding = bytes(-self._size % CACHE_LINE)
            self.constants += padding, data
            self._starts[data] = self._size + len(padding)
            self._size = self._starts[data] + len(data)
        return self._starts[data]


class _Writer:
    def __init__(self, program: Program, pool: _Pool, prefix: str) -> None:
        self.program, self.pool, self.prefix = program, pool, prefix  # of its labels
        self.regions: dict[Region, int] = {}
        self._equals: dict[bytes, Region] = {}

    def address(self, address: Address | None) -> str:
        if address is None:
            return "0, 0"
        return f"{self.number(address.region)}, {address.offset}"

    def number(self, region: Region) -> int:
        """Equal constants are one region, such as the weights that two signatures share."""
        if region.data is not None:
            region = self._equals.setdefault(region.data, region)
        return self.regions.setdefault(region, len(self.regions))

    def job(self, job: Job, is_cold: bool) -> str:
        pointers = map(self.address, (*job.pointers, *[None] * POINTERS)[:POINTERS])
        axes = (str(n) for axis in job.axes for n in (axis.length, *_all_strides(axis)))
        cycles = min(round(job.kernel.cycles) + _CALL_CYCLES, 2**32 - 1)
        label = self.pool.label(job.kernel)
        cold = f"{label}_end - {label}" if is_cold and job.kernel.text else "0"
        fields = *pointers, *axes, cycles, cold, int(job.is_float16), 0
        return f".quad {label}\n.long {', '.join(map(str, fields))}"

    def tensor(self, view: View | None, may_hold_indices: bool = False) -> str:
        start, size = (view.start, view.size) if view else (None, 0)
        return f".long {self.address(start)}, {size}, {int(may_hold_indices)}"

    def entry(self, name: str, entry: Entry) -> Iterator[str]:
        yield f".quad {name}_key, {name}_inputs, {name}_outputs"
        yield f".long {len(entry.inputs)}, {len(entry.outputs)}, {entry.first_block}, 0"

    def ends(self, name: str, entry: Entry) -> Iterator[str]:
        yield f"{name}_inputs:"
        yield from (self.tensor(view, view in entry.index_inputs) for view in entry.inputs)
        yield f"{name}_outputs:"
        yield from map(self.tensor, entry.outputs)
        yield from (f"{name}_key: {c_string(entry.key)}", ".balign 4")

    def blocks(self) -> Iterator[str]:
        rings = 0
        for block, stages in zip(self.program.flow.blocks, self.program.block_stages, strict=True):
            otherwise = block.otherwise if block.condition else block.then
            sizes = stages.start, len(stages), rings, len(block.rings), block.then, otherwise
            yield f".long {', '.join(map(str, sizes))}, {self.address(block.condition)}"
            rings += len(block.rings)

    def region(self, region: Region) -> str:
        if region.data is None:
            return f".quad 0\n.long {self.program.arena_offsets[region]}, {region.size}"
        return f".quad constants + {self.pool.start(region.data)}\n.long 0, {region.size}"

    def tables(self) -> dict[str, list[str]]:
        program = self.program
        jobs: list[str] = []
        stages, stays_cached = [], _stays_cached(program)
        for layer, stage, slab in (*program.stages, LayerStage(0, program.start_up)):
            first = len(jobs)
            seen: set[str] = set()
            for part in (part for job in stage if job.units for part in _with_three_axes(job)):
                jobs.append(self.job(part, not stays_cached and part.kernel.text not in seen))
                seen.add(part.kernel.text)
            stages.append(f".long {first}, {len(jobs) - first}, {layer}, {slab}")
        self.tensor(program.flow.fault_word)  # it needs a number, even if no job names it
        entries = [(f"{self.prefix}entry{at}", it) for at, it in enumerate(program.flow.entries)]
        rings = (ring for block in program.flow.blocks for ring in block.rings)
        tables = {
            "jobs": jobs,
            "stages": stages,
            "blocks": list(self.blocks()),
            "rings": [f".long {self.number(it.region)}, {it.step}, {it.period}" for it in rings],
            "entries": [row for pair in entries for row in self.entry(*pair)],
        }
        tables["entries"] += [row for pair in entries for row in self.ends(*pair)]
        return {"regions": [self.region(region) for region in self.regions], **tables}

    def lines(self, board: str, in_slabs: str = "0") -> Iterator[str]:
        """The tables, and then the EqProgram. Both arguments are labels."""
        program, flow, tables = self.program, self.program.flow, self.tables()
        for name, rows in tables.items():
            yield from (".balign 8", f"{self.prefix}{name}:", *rows)
        counts = (
            *(len(self.regions), len(program.stages), program.layer_count),
            *(len(flow.blocks), len(tables["rings"]), len(flow.entries), flow.reset_block),
            *(program.arena_bytes, program.board.cores),
        )
        yield from (".balign 8", f"{self.prefix}program:")
        yield f".quad {board}, {in_slabs}, {board}_vision"
        yield f".quad {', '.join(self.prefix + name for name in tables)}"
        yield f".long {', '.join(map(str, counts))}"
        yield from (self.tensor(flow.fault_word), tables["stages"][-1])


class ImageWriter:
    """Takes one board's programs at a time, since each holds all of the weights."""

    def __init__(self) -> None:
        self._pool = _Pool()
        self._boards: list[Board] = []
        self._tables: list[str] = []

    def add(self, program: Program, in_slabs: Program | None = None) -> None:
        board = f"board{len(self._boards)}"
        self._boards.append(program.board)
        slabs = f"{board}_in_slabs_program" if in_slabs else "0"
        self._tables += _Writer(program, self._pool, f"{board}_").lines(board, slabs)
        if in_slabs:
            self._tables += _Writer(in_slabs, self._pool, f"{board}_in_slabs_").lines(board)

    def image(self, vision: Vision | None = None) -> Image:
        features = {feature for board in self._boards for feature in board.core.features}
        lines = [
            ".arch " + "+".join(["armv8.2-a" if features else "armv8-a", *sorted(features)]),
            ".text",
        ]
        for text, label in self._pool.labels.items():
            lines += [f".balign {CACHE_LINE}", f"{label}:", text, f"{label}_end:"]
        lines += [".section .rodata", f".balign {CACHE_LINE}", "constants:"]
        lines += [f'.incbin "{CONSTANTS_FILE}"', f".zero {READ_SLACK}"]
        lines += [f"{BOARDS_LABEL}: {c_string(','.join(board.name for board in self._boards))}"]
        for at, board in enumerate(self._boards):
            lines += [f"board{at}: {c_string(board.name)}", f"board{at}_compatible:"]
            lines += map(c_string, (*board.compatible, ""))
        lines += ['.section .data.rel.ro, "aw"', *self._tables, *self._variants()]
        cores = {f"board{at}": board.core for at, board in enumerate(self._boards)}
        lines += vision_lines(vision, cores)
        lines += ['.section .note.GNU-stack, "", %progbits', ""]
        return Image("\n".join(lines), b"".join(self._pool.constants))

    def _variants(self) -> Iterator[str]:
        """See runtime/variants.h."""
        yield from (".balign 8", f"{VARIANTS_LABEL}:")
        for at, board in enumerate(self._boards):
            part = next(part for part, name in ARM_PARTS.items() if name == board.core.name)
            hwcaps = sum(HWCAPS[feature] for feature in board.core.features)
            yield f".quad board{at}_program, board{at}_compatible"
            yield f".long {hwcaps}, {ARM << 24 | part << 4}"
        yield ".quad 0, 0, 0"


def make_image(program: Program, in_slabs: Program | None = None) -> Image:
    writer = ImageWriter()
    writer.add(program, in_slabs)
    return writer.image()
