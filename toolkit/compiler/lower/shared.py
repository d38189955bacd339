"""What the lowerings of all a model's graphs share: the layers, their blocks and the state."""

from dataclasses import dataclass, field, replace

from edgeq.compiler.lower.problems import Layer
from edgeq.ir.graph import DType, Operator, Tensor
from edgeq.kernels_neon.contract.flow import Block
from edgeq.kernels_neon.contract.memory import Address, Region, View


def lasting(view: View) -> View:
    """A new view in memory that nothing else ever takes."""
    return replace(view, start=Address(Region(view.size, is_lasting=True)))


@dataclass
class Shared:
    layers: list[Layer] = field(default_factory=list)
    layer_blocks: list[int] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)  # those that have ended
    # Each part of the state, with a tensor to name it and the byte that a reset fills it with.
    state: list[tuple[Tensor, View, int]] = field(default_factory=list)
    kept_shares: dict[Operator, float] = field(default_factory=dict)  # of pruned operators' work
    fault_word: View = field(
        default_factory=lambda: lasting(View.allocate((1, 1, 1, 1), DType.INT32))
    )

    @property
    def block(self) -> int:
        """The number of the one that new layers go to."""
        return len(self.blocks)

    def end_block(self, block: Block) -> int:
        """Gives its number."""
        self.layer_blocks += [self.block] * (len(self.layers) - len(self.layer_blocks))
        self.blocks.append(block)
        return self.block - 1
