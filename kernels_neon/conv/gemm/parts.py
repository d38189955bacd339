"""A convolution whose result several GEMMs write between them."""

from dataclasses import dataclass

from edgeq.kernels_neon.contract.program import Stage
from edgeq.kernels_neon.conv.gemm.task import GemmTask
from edgeq.kernels_neon.conv.task import ConvolutionTask


@dataclass(frozen=True, eq=False)
class TaskInParts(ConvolutionTask):
    parts: tuple[GemmTask, ...]

    def explain(self) -> str:
        return self.parts[0].explain()

    def start_up(self) -> Stage:
        return [job for part in self.parts for job in part.start_up()]
