"""The ways to compute a convolution."""

from collections.abc import Iterator

from edgeq.kernels_neon.contract.choices import Choice
from edgeq.kernels_neon.contract.machine import Machine
from edgeq.kernels_neon.contract.problems import (
    Convolution,
    DepthwiseConvolution,
    FullyConnected,
    TransposedConvolution,
)
from edgeq.kernels_neon.conv.depthwise.task import depthwise_choice
from edgeq.kernels_neon.conv.gemm.compact import with_half_weights
from edgeq.kernels_neon.conv.gemm.folding import folded_tasks
from edgeq.kernels_neon.conv.gemm.sparse import sparse_task
from edgeq.kernels_neon.conv.gemm.task import gemm_task, gemm_task_with_edges
from edgeq.kernels_neon.conv.task import can_read_in_place, copy_cost, with_padded_source
from edgeq.kernels_neon.conv.transposed import transposed_choice
from edgeq.kernels_neon.conv.winograd.tasks import winograd_choices

_FEW_PIXELS = 8  # with more, no layer waits for its weights


def convolution_choices(machine: Machine, problem: Convolution) -> Iterator[Choice]:
    if isinstance(problem, DepthwiseConvolution):
        yield depthwise_choice(machine, problem)
    elif isinstance(problem, TransposedConvolution):
        yield transposed_choice(machine, problem)
    else:
        padded, copy = with_padded_source(machine.core, problem)
        gemm, padding = gemm_task(machine, padded), copy_cost(machine, copy)
        yield Choice((gemm,), gemm.cost + padding, copy)
        if (
            copy
            and can_read_in_place(problem)
            and (direct := gemm_task_with_edges(machine, problem))
        ):
            yield Choice((direct,), direct.cost)
        if problem.target.pixels <= _FEW_PIXELS and (halved := with_half_weights(padded)):
            gemm = gemm_task(machine, halved)
            yield Choice((gemm,), gemm.cost + padding, copy)
        for folded in folded_tasks(machine, padded):
            yield Choice((folded,), folded.cost + padding, copy)
        yield from winograd_choices(machine, problem)
        if not isinstance(problem, FullyConnected) and (sparse := sparse_task(machine, padded)):
            yield Choice((sparse,), sparse.cost + padding, copy)
