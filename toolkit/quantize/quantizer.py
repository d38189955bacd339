"""A model calibrated once, from which any mix of precisions can then be written."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from edgeq.ir.encoding import real_array
from edgeq.ir.graph import Array, Model, Operator, Subgraph, Tensor
from edgeq.levels import Level
from edgeq.ops import spec_of
from edgeq.ops.operands import data_inputs, operand
from edgeq.passes import optimize
from edgeq.quantize.assembly import Assembly
from edgeq.quantize.calibration import Observations, Tick, channel_peaks, observe
from edgeq.quantize.decisions import find_tail
from edgeq.quantize.equalization import equalize
from edgeq.quantize.fitting import LayerFit
from edgeq.quantize.float_forms import float_layer, packed_lookup, packed_table
from edgeq.quantize.grids import Grid
from edgeq.quantize.keeping import named_operators
from edgeq.quantize.precisions import Choices, Precision
from edgeq.quantize.preparation import prepare
from edgeq.quantize.ranges import Exposure, search_grid
from edgeq.quantize.saturation import useful_ranges
from edgeq.quantize.scale_groups import ScaleGroup, find_scale_groups
from edgeq.quantize.selection import possible_forms
from edgeq.quantize.takes import Selection
from edgeq.quantize.weighted_layer import WeightedLayer, layers_of

_HEADROOM = 2  # 16 bits can spare one for values that calibration did not see

Offsets = Mapping[WeightedLayer, Array]  # real values to add to each channel's bias


class Quantizer:
    def __init__(
        self,
        model: Model,
        samples: Selection | None,
        level: Level,
        tick: Tick,
        keep_float: Sequence[str] = (),
    ) -> None:
        """Without samples, only the forms that give floats are possible."""
        self.original, self.samples, self.tick = model, samples, tick
        self.model = prepare(model, level)
        graph = self.model.main
        kept = named_operators(graph, keep_float)
        if samples:
            equalize(self.model, partial(channel_peaks, self.model, samples, tick))
        seen = observe(self.model, samples, tick) if samples else None
        self.seen, self.tail = seen or Observations({}, {}, {}, {}), find_tail(graph)
        self.forms, self.left_in_float = possible_forms(graph, seen, kept, self.tail.operators)
        self.layers = layers_of(list(self.forms))
        # Some converters let a signature name an inner tensor.
        self._named = [tensor for _, tensor in self.model.aliases("inputs", "outputs")]
        self.results = _results(graph, self.tail.sources)
        self._useful = useful_ranges(graph, self.seen.extremes, {*graph.outputs, *self._named})
        self._fits = {one: LayerFit(one, self.seen.patches.get(one)) for one in self.layers}
        # Trials of many mixes meet the same tensors again.
        self._search, self._pack = cache(self._search_grid), cache(packed_table)

    def everywhere(self, precision: Precision) -> Choices:
        """Each operator at that precision, or at the next wider one that it can take."""
        return {operator: self.at_least(operator, precision) for operator in self.forms}

    def at_least(self, operator: Operator, precision: Precision) -> Precision:
        forms, order = self.forms[operator], list(Precision).index
        if precision is Precision.WEIGHTS7 and Precision.INT7 in forms:
            return precision
        fitting = (
            one for one in forms if order(one) >= order(precision) and one.width >= precision.width
        )
        return next(fitting, forms[-1])

    def error(self, layer: WeightedLayer, precision: Precision) -> float:
        """What rounding and clipping add to the layer's sums, as a share of their spread."""
        fit, source = self._fits[layer], None
        if precision.width == 8:  # the rounding to 16 bits is too small to count
            source = self._input_grid(layer, self._usual_groups[layer.source], precision)
        rounding = fit.exposure.noise(source) if source else 0
        return math.sqrt(rounding + fit.weight_noise(precision.weight_bits, source))

    def in_effect(self, choices: Choices) -> Choices:
        """A tensor that is narrowed for one layer is narrow for all that read it."""
        groups = self._groups(choices, 8, self._exposed(choices))
        narrowed, choices = _narrowed(choices, groups), dict(choices)
        for layer in layers_of([op for op, form in choices.items() if form.width == 8]):
            if groups[layer.source] in narrowed:
                choices[layer.operator] = Precision((choices[layer.operator].weight_bits, 7))
        return choices

    def write(self, choices: Choices, offsets: Offsets | None = None) -> Model:
        return optimize(self.draft(choices, self.tick, offsets=offsets), Level.EXACT).model

    def draft(
        self,
        choices: Choices,
        tick: Tick,
        watched: Collection[Tensor] = (),
        offsets: Offsets | None = None,
    ) -> Model:
        """Before it is tidied. It shares its outputs and the `watched` tensors with `model`."""
        choices, exposed = self.in_effect(choices), self._exposed(choices).union(watched)
        groups = {width: self._groups(choices, width, self._exposed(choices)) for width in (8, 16)}
        narrowed = _narrowed(choices, groups[8])
        grids = {}
        for width, found in groups.items():
            own = {
                group: self._grid(group, 7 if group in narrowed else width)
                for group in dict.fromkeys(found.values())
            }
            grids[width] = {tensor: own[group] for tensor, group in found.items()}
        assembly, graph = Assembly(exposed), self.model.main
        for done, operator in enumerate(graph.operators):
            tick("fitting weights", done, len(graph.operators))
            form, layer = choices.get(operator), WeightedLayer(operator)
            if form is None or form.width == 32:
                assembly.keep(self._float_form(operator, form))
            elif layer in self._fits:
                source = self._input_grid(layer, groups[form.width][layer.source], form)
                offset = (offsets or {}).get(layer)
                constants = self._fits[layer].constants(form.weight_bits, source, offset)
                assembly.convert_layer(layer, source, *constants, grids[form.width])
            else:
                assembly.convert(operator, grids[form.width], form.width)
        main = replace(graph, operators=assembly.operators, declared_tensors=self._named)
        return replace(self.model, subgraphs=[main, *self.model.subgraphs[1:]])

    def _float_form(self, operator: Operator, form: Precision | None) -> list[Operator]:
        if form and (layer := WeightedLayer(operator)) in self._fits:
            return float_layer(layer, form, *self._fits[layer].constants(form.weight_bits, None))
        if form is Precision.WEIGHT_ONLY:
            return packed_lookup(operator, self._pack(operand(operator, "source")))
        return [operator]

    def _exposed(self, choices: Choices) -> set[Tensor]:
        """The tensors that are needed in their original form."""
        graph = self.model.main
        exposed = {*graph.inputs, *graph.outputs, *self._named}
        for operator in graph.operators:
            if choices.get(operator, Precision.FLOAT).width == 32:
                exposed.update(operator.present_inputs, operator.outputs)
        return exposed

    def _groups(
        self, choices: Choices, width: int, exposed: set[Tensor]
    ) -> dict[Tensor, ScaleGroup]:
        operators = [
            operator
            for operator in self.forms
            if choices.get(operator, Precision.FLOAT).width == width
        ]
        others = (op for op, form in choices.items() if form.width != width)
        read = (tensor for operator in others for tensor in operator.present_inputs)
        return find_scale_groups(operators, exposed.union(read), width)

    @cached_property
    def _usual_groups(self) -> dict[Tensor, ScaleGroup]:
        choices = self.everywhere(Precision.INT8)
        return self._groups(choices, 8, self._exposed(choices))

    def _input_grid(self, layer: WeightedLayer, group: ScaleGroup, precision: Precision) -> Grid:
        if precision.input_bits > 7 or group.is_narrowable:
            return self._grid(group, precision.input_bits)
        readers = tuple(one for one in group.layers if one.source is layer.source)
        return self._search(readers, (), *self.seen.extremes[layer.source], 7)

    def _grid(self, group: ScaleGroup, bits: int) -> Grid:
        if group.given and group.given.bits == bits:
            return group.given
        needs_room = bits == 16 or not self.results.isdisjoint(group.members)
        ranges = self.seen.reaches if needs_room else self.seen.extremes
        ends: list[float] = []
        for member in group.members:
            useful = self._useful.get(member) if bits < 16 else None
            ends += np.clip(ranges[member], *useful).tolist() if useful else ranges[member]
        for constant in group.constants:
            values = real_array(constant, constant.array())
            ends += float(values.min()), float(values.max())
        if bits == 16:
            return Grid.spanning(_HEADROOM * min(ends), _HEADROOM * max(ends), bits)
        if not (group.layers and group.is_clippable) or group.constants:
            return Grid.spanning(min(ends), max(ends), bits)
        return self._search(tuple(group.layers), tuple(group.operands), min(ends), max(ends), bits)

    def _search_grid(
        self,
        layers: tuple[WeightedLayer, ...],
        operands: tuple[Tensor, ...],
        low: float,
        high: float,
        bits: int,
    ) -> Grid:
        readers = [self._fits[layer].exposure for layer in layers]
        readers += [Exposure.of_values(self.seen.values[tensor]) for tensor in operands]
        return search_grid(readers, low, high, bits)


def _results(graph: Subgraph, decided: list[Tensor]) -> set[Tensor]:
    """The outputs, the scores that are picked from, and all that is copied into those."""
    results = {*graph.outputs, *decided}
    for operator in reversed(graph.operators):
        spec = spec_of(operator)
        passes_on = spec.copies_codes or spec.converts or spec.reads_peak
        if passes_on and not results.isdisjoint(operator.outputs):
            results.update(data_inputs(operator).values())
    return results


def _narrowed(choices: Choices, groups: dict[Tensor, ScaleGroup]) -> set[ScaleGroup]:
    narrow = [operator for operator, form in choices.items() if form.input_bits == 7]
    wanted = (groups[layer.source] for layer in layers_of(narrow))
    return {group for group in wanted if group.is_narrowable}
