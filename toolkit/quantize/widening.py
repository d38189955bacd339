"""Finds what quantizing costs at the outputs, and widens the operators that cost the most.

A part's cost is the squared error that it causes when it alone is quantized. Such costs roughly
add up. So the search halves the model where the cost lies, and never opens the quiet stretches.
"""

import heapq
import itertools
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from edgeq.ir.graph import Operator, Tensor
from edgeq.ops import spec_of
from edgeq.ops.operands import data_inputs
from edgeq.ops.queries import multiply_accumulates
from edgeq.quantize.aims import Aim
from edgeq.quantize.precisions import Choices, Precision
from edgeq.quantize.probe import Probe
from edgeq.quantize.quantizer import Quantizer
from edgeq.quantize.selection import packs_weights, settled, stored_weights

# Roughly how long each form takes on a board, against int8.
_TIMES = {
    Precision.INT7: 0.8,
    Precision.INT8: 1,
    Precision.DYNAMIC_RANGE: 1.2,
    Precision.INT16X8: 2,
    Precision.WEIGHT_ONLY: 2.2,
    Precision.FLOAT: 2.2,
}
_PRODUCTS_PER_VALUE = 8  # that take as long as writing one value
_LEAST_PRICE = 0.01  # of the model's time; any step brings conversions
_LEAST_WORTH = 0.5  # to double the time or the size, a step must save this share of the allowance
# A step may save more than it cost alone, so the mix is measured again after this much is spent.
_LEAST_ROUND, _ROUND_SHARE = 0.1, 0.25  # of the model's time, and of what was spent before
_FINEST_AIM = 0.001  # about what 8-bit weights leave at best
_MOST_TRIALS = 100  # after these, the units of a stretch are taken to cost alike
_STEADY_EFFORT = 3
_CURED = 0.5  # a wider form must leave no more than this share of the cost

Unit = list[Operator]  # a layer or a junction, and what only goes on from there


class Blame(NamedTuple):
    """Why a unit was widened."""

    operators: Unit
    precision: Precision  # the last that did not hold
    error: float  # that it caused alone, as a share of the outputs' variation
    is_measured: bool = True  # if not, it is its share of a stretch that was


@dataclass(order=True)
class _Suspect:
    rank: float  # the lowest is opened first
    serial: int
    units: list[Unit] = field(compare=False)
    precision: Precision = field(compare=False)
    cost: float = field(compare=False)
    is_measured: bool = field(compare=False)


class Widening:
    """Starts with every operator at one precision. It only ever widens, so it can be resumed."""

    def __init__(self, quantizer: Quantizer, start: Precision, aim: Aim) -> None:
        self._quantizer, self.start, self._aim = quantizer, start, aim
        self._choices = dict(quantizer.everywhere(start))
        self._work = sum(map(_work, quantizer.model.main.operators)) or 1
        self._weights = sum(map(_weight_count, quantizer.forms)) or 1
        self._serials, self._trials = itertools.count(), 0
        self._most_trials, self._spent = _MOST_TRIALS, 0.0
        self._suspects: list[_Suspect] = []
        self.blames: list[Blame] = []
        self._units, self._error = _units(quantizer), 0.0
        if units := [unit for unit in self._units if self._wider(unit, start)]:
            self._tick()
            self._error = self._steady_probe.error(self.choices)
            self._suspect(units, start, self._error**2)
            self._reach(aim.error)

    @property
    def choices(self) -> Choices:
        return settled(self._choices)

    def tighten(self, is_last: bool) -> bool:
        """Halves the error, or takes every step that helps. Returns whether there was a step."""
        self._most_trials = self._trials + _MOST_TRIALS
        before, aim = self.choices, 0 if is_last else self._error / 2
        self._reach(aim)
        while self.choices == before and aim > _FINEST_AIM:
            self._reach(aim := aim / 2)
        return self.choices != before

    def worst(self) -> Blame:
        """The unit that still costs the most, as far as halving finds it."""

        def cost_of(units: list[Unit]) -> float:
            return self._probe.error({op: self._choices[op] for unit in units for op in unit}) ** 2

        units, cost = self._units, cost_of(self._units)
        while len(units) > 1:
            costs = [(cost_of(half), half) for half in _halves(units)]
            cost, units = max(costs, key=lambda pair: pair[0])
        return Blame(units[0], self._choices[units[0][0]], math.sqrt(cost))

    @cached_property
    def _probe(self) -> Probe:
        return Probe(self._quantizer, self._aim.pooling)

    @cached_property
    def _steady_probe(self) -> Probe:
        """For the whole mix, so that one odd sample does not decide when it is wide enough."""
        return Probe(self._quantizer, self._aim.pooling, _STEADY_EFFORT)

    def _reach(self, aim: float) -> None:
        """Widens until the error is within `aim`, or no step is worth its price."""
        aim = max(aim, _FINEST_AIM)
        while self._error > aim:
            owed, steps = self._error**2 - aim**2, len(self.blames)
            budget = self._spent + max(_LEAST_ROUND, _ROUND_SHARE * self._spent)
            while owed > 0 and self._spent < budget and self._has_step_worth(_LEAST_WORTH * aim**2):
                owed -= self._open(heapq.heappop(self._suspects))
            if len(self.blames) == steps:
                break
            self._error = self._steady_probe.error(self.choices)

    def _has_step_worth(self, least: float) -> bool:
        return bool(self._suspects) and -self._suspects[0].rank > least

    def _open(self, suspect: _Suspect) -> float:
        """Halves a stretch of units, or widens a single one. Returns the cost that this saves."""
        units, now = suspect.units, suspect.precision
        is_late = self._trials >= self._most_trials
        if len(units) > 1:
            for half in _halves(units):
                share = suspect.cost * len(half) / len(units)
                cost = share if is_late else self._cost(half, now)
                self._suspect(half, now, cost, is_measured=not is_late)
            return 0
        (unit,) = units
        is_guess = is_late and now.width == 8 and suspect.cost < self._aim.error**2
        for wider in self._wider(unit, now):
            if not packs_weights(self._choices | self._at(unit, wider)):
                break  # that would be the float model again
            if (cost := 0 if is_guess else self._cost(units, wider)) > _CURED * suspect.cost:
                continue
            worth = (suspect.cost - cost) / self._price(unit, now, wider)
            if worth < -suspect.rank * _CURED:  # dearer than it looked, so others may go first
                suspect.rank = -worth
                heapq.heappush(self._suspects, suspect)
                return 0
            self._choices |= self._at(unit, wider)
            self._spent += self._price(unit, now, wider)
            self.blames.append(Blame(unit, now, math.sqrt(suspect.cost), suspect.is_measured))
            if self._wider(unit, wider):
                self._suspect(units, wider, cost)
            return suspect.cost - cost
        return 0

    def _suspect(
        self, units: list[Unit], precision: Precision, cost: float, is_measured: bool = True
    ) -> None:
        if units:
            prices = [self._price(one, precision, self._wider(one, precision)[0]) for one in units]
            rank = -cost * len(units) / sum(prices)
            suspect = _Suspect(rank, next(self._serials), units, precision, cost, is_measured)
            heapq.heappush(self._suspects, suspect)

    def _cost(self, units: list[Unit], precision: Precision) -> float:
        self._tick()
        choices = {op: form for unit in units for op, form in self._at(unit, precision).items()}
        if all(form is self._probe.floats.get(operator) for operator, form in choices.items()):
            return 0
        return self._probe.error(choices) ** 2

    def _tick(self) -> None:
        most = max(self._most_trials, self._trials + 1)
        self._quantizer.tick("weighing layers", self._trials, most)
        self._trials += 1

    def _at(self, unit: Unit, precision: Precision) -> dict[Operator, Precision]:
        return {operator: self._quantizer.at_least(operator, precision) for operator in unit}

    def _wider(self, unit: Unit, precision: Precision) -> list[Precision]:
        """The forms that the unit can still take."""
        first, order = unit[0], list(Precision).index
        now = self._quantizer.at_least(first, precision)
        forms = [
            form
            for form in self._quantizer.forms[first]
            if order(form) > order(now) and form.width >= now.width
        ]
        if spec_of(first).is_nhwc:  # one scale would serve the whole image, as it does in int8
            return [form for form in forms if form is not Precision.DYNAMIC_RANGE]
        return forms

    def _price(self, unit: Unit, now: Precision, then: Precision) -> float:
        """What the step adds to the model's time and size, as shares of those at int8."""
        time = sum(map(_work, unit)) / self._work * (_TIMES[then] - _TIMES[now])
        growth = max(then.weight_bits - 8, 0) / 8 * _weight_count(unit[0]) / self._weights
        return _LEAST_PRICE + time + growth


def _units(quantizer: Quantizer) -> list[Unit]:
    units: list[Unit] = []
    homes: dict[Tensor, Unit] = {}
    for operator in quantizer.forms:
        sources = [homes.get(t) for t in data_inputs(operator).values() if not t.is_constant]
        unit = sources[0] if sources and not spec_of(operator).macs else None
        if unit is None or any(other is not unit for other in sources):
            units.append(unit := [])
        unit.append(operator)
        homes |= dict.fromkeys(operator.outputs, unit)
    return units


def _halves(units: list[Unit]) -> tuple[list[Unit], list[Unit]]:
    return units[: len(units) // 2], units[len(units) // 2 :]


def _work(operator: Operator) -> int:
    values = sum(result.size for result in operator.outputs)
    return multiply_accumulates(operator) + _PRODUCTS_PER_VALUE * values


def _weight_count(operator: Operator) -> int:
    weights = stored_weights(operator)
    return weights.size if weights else 0
