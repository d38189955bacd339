"""The last step generates the kernels, packs their weights and lays out the arena."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace

from edgeq.boards import Board
from edgeq.compiler.generate.arena import find_lives, lay_out_slabs
from edgeq.compiler.schedule import Band, Schedule
from edgeq.compiler.select import ranked_choices
from edgeq.errors import ModelError
from edgeq.kernels_neon.contract.program import NO_SLAB, LayerStage, Program, Stage

MOST_ARENA_BYTES = 2**31 - 1


def generate(schedule: Schedule, board: Board) -> Program:
    choices, flow = schedule.choices, schedule.choices.flow
    stages: list[LayerStage] = []
    band_ends = []
    for band in schedule.bands:
        is_float16 = choices.layers[band.layer].layer.is_float16
        for jobs in _stages(schedule, band):
            marked = [replace(job, is_float16=is_float16) for job in jobs]
            stages.append(LayerStage(band.layer, marked, band.slab))
        band_ends.append(len(stages))
    owners = [choices.layers[stage.layer].block for stage in stages]
    blocks = [
        range(bisect_left(owners, at), bisect_right(owners, at)) for at in range(len(flow.blocks))
    ]
    in_slabs = (band for band in schedule.bands if band.slab != NO_SLAB)
    buffers = {buffer.region for band in in_slabs for buffer in band.buffers.values()}
    offsets = lay_out_slabs(
        stages, find_lives(stages, flow, blocks), buffers, keeps_apart=bool(board.private_l2_kib)
    )
    start_up = [job for layer in choices.layers for task in layer.tasks for job in task.start_up()]
    program = Program(
        board, flow, len(choices.layers), stages, blocks, band_ends, offsets, start_up
    )
    if program.arena_bytes > MOST_ARENA_BYTES:
        raise ModelError(
            f"The model's activations need {program.arena_bytes:,} bytes at once, and the limit is "
            "2 GiB. Use a smaller input or batch."
        )
    return program


def _stages(schedule: Schedule, band: Band) -> Iterator[Stage]:
    for shift in band.shifts:
        for task in ranked_choices(schedule.choices.machine, shift)[0].tasks:
            yield from task.stages(range(task.target.height))
    if band.pixels:
        stages = band.task.pixel_stages(band.pixels)
    elif len(band.rows) == band.task.target.height and band.slab == NO_SLAB:
        stages = band.task.stages_for(schedule.threads)
    else:
        stages = band.task.stages(band.rows)
    for stage in stages:
        yield [
            replace(
                job, pointers=tuple(pointer and band.locate(pointer) for pointer in job.pointers)
            )
            for job in stage
        ]
