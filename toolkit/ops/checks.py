"""Checks of operands' types and scales, which several families share."""

from collections.abc import Callable

import numpy as np

from edgeq.ir.graph import DType, Operator, Tensor

CODE_TYPES = (DType.INT8, DType.UINT8, DType.INT16)


class Fault(Exception):
    """What is wrong with a part of a graph. The verifier adds which part."""


def require(condition: bool, fault: str) -> None:
    if not condition:
        raise Fault(fault)


def require_type(tensor: Tensor, *types: DType) -> None:
    require(tensor.dtype in types, f"{tensor.name!r} is {tensor.dtype}, not {' or '.join(types)}")


def require_scales(tensor: Tensor, channel_axis: int | None = None) -> None:
    """Integer arithmetic needs one usable scale, or one for each index of `channel_axis`."""
    quantization, name = tensor.quantization, repr(tensor.name)
    if quantization is None:
        raise Fault(f"{name} is {tensor.dtype} but has no scale")
    require(not quantization.block_size, f"{name} has a scale for each block, which needs floats")
    if quantization.is_per_tensor:
        require(quantization.scale > 0, f"{name} has the scale {quantization.scale}")
    else:
        require(channel_axis is not None, f"{name} has a scale for each channel, not one in all")
        require(quantization.axis == channel_axis, f"{name} has its scales along the wrong axis")
    if tensor.dtype in CODE_TYPES:
        bounds, zero_points = np.iinfo(tensor.dtype), quantization.zero_points
        require(len(zero_points) > 0, f"{name} has a scale but no zero point")
        require(
            bounds.min <= min(zero_points) and max(zero_points) <= bounds.max,
            f"{name} has a zero point outside {tensor.dtype}",
        )


def require_scales_on_any_axis(tensor: Tensor) -> None:
    require_scales(tensor, tensor.quantization.axis if tensor.quantization else None)


def any_types(operator: Operator) -> None:
    """For kinds whose kernels check the types that they are given."""


def gives_indices(operator: Operator) -> None:
    require_type(operator.output, DType.INT32, DType.INT64)


def same_type(operator: Operator) -> None:
    for result in operator.outputs:
        require_type(result, operator.input(0).dtype)


def same_types(operator: Operator) -> None:
    require(None not in operator.inputs, "a required input is left out")
    for tensor in operator.present_inputs:
        require_type(tensor, operator.output.dtype)


def typed_like(*values: int, indices: int | None = None) -> Callable[[Operator], None]:
    """Checks that the inputs at these positions have the output's type, and one holds indices."""

    def check(operator: Operator) -> None:
        for position in values:
            require_type(operator.input(position), operator.output.dtype)
        if indices is not None:
            require_type(operator.input(indices), DType.INT32, DType.INT64)

    return check


def same_type_with_scales(operator: Operator) -> None:
    same_type(operator)
    _require_activation_scales(operator.input(0), operator.output)


def same_types_with_scales(operator: Operator) -> None:
    same_types(operator)
    _require_activation_scales(*operator.present_inputs, operator.output)


def _require_activation_scales(*tensors: Tensor) -> None:
    """Plain integers, with no scale anywhere, are a matter for the kernel."""
    if tensors[0].dtype in CODE_TYPES and any(tensor.quantization for tensor in tensors):
        for tensor in tensors:
            require_scales(tensor)
