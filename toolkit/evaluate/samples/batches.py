"""Samples in batches, and data sets made from others."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgeq.common import limits
from edgeq.errors import DataError
from edgeq.evaluate.feedback import Feedback
from edgeq.evaluate.samples.dataset import Dataset
from edgeq.evaluate.samples.samples import Samples
from edgeq.ir.graph import Array, Model, Tensor

# A batch bounds the memory used here and the disk used on the target.
_BATCH_BYTES = 16 << 20
BATCH_SAMPLES = 128


@dataclass(frozen=True)
class Batch:
    """What one start of a runner takes. State does not outlast that, so it holds whole streams."""

    start: int  # the number of its first sample
    samples: list[list[Array]]
    stream_length: int = 0  # the same for all of them; 0 if nothing is carried
    feedback: Feedback = ()

    def steps(self) -> Iterator[tuple[list[Array], bool]]:
        """Each sample, and whether state is reset before it."""
        length = self.stream_length or 1
        return ((sample, at % length == 0) for at, sample in enumerate(self.samples))


def batches_for(model: Model, dataset: Dataset, most: int = BATCH_SAMPLES) -> Iterator[Batch]:
    ends = (*model.main.inputs, *model.main.outputs)
    sample_bytes = max(sum(tensor.size * np.dtype(tensor.dtype).itemsize for tensor in ends), 1)
    streams = dataset.samples.streams
    carries = bool(dataset.feedback) or model.keeps_state
    longest = max(limits.STREAM_BYTES // sample_bytes, 1)
    if carries and max(streams) > longest:
        raise DataError(
            f"{dataset.source or 'The seeded input'} has a stream of {max(streams):,} steps, and "
            f"a board carries this model's state along at most {longest:,}. Give shorter ones."
        )
    size = max(1, min(most, _BATCH_BYTES // sample_bytes))
    samples, start = iter(dataset), 0
    for length, alike in itertools.groupby(streams if carries else [1] * dataset.samples.count):
        # Two streams go together where they can, so that the runner's own reset is tested.
        count = max(size // length, min(2, longest // length) if carries else 1)
        for batch in batched(itertools.islice(samples, length * len([*alike])), count * length):
            yield Batch(start, batch, length * carries, dataset.feedback)
            start += len(batch)


def batched(samples: Iterable[list[Array]], size: int) -> Iterator[list[list[Array]]]:
    stream = iter(samples)
    while batch := list(itertools.islice(stream, size)):
        yield batch


def in_batches(dataset: Dataset, inputs: Sequence[Tensor], size: int) -> Dataset:
    """Stacks samples for a model whose batch was raised. The last batch repeats its own."""
    samples = dataset.samples

    def read(numbers: Sequence[int]) -> Iterator[list[Array]]:
        members = (range(samples.count)[number * size :][:size] for number in numbers)
        stream = samples.read(list(itertools.chain.from_iterable(members)))
        for batch in batched(stream, size):
            yield [
                np.resize(np.stack(arrays), tensor.shape)
                for tensor, arrays in zip(inputs, zip(*batch, strict=True), strict=True)
            ]

    count = -(-samples.count // size)
    lengths = [1] * count if len(samples.streams) > 1 else [count]
    batches = replace(
        samples,
        count=count,
        read=read,
        files=(),
        lengths=lengths,
        sound=None,
        placement=None,
        has_unread_labels=samples.has_unread_labels or samples.is_labelled,
        boxes=(),
        mask=None,
    )
    return replace(
        dataset, samples=batches, decoder=None, step_ms=dataset.step_ms and dataset.step_ms * size
    )


def first_unlabelled(dataset: Dataset, count: int) -> Dataset:
    whole = dataset.samples
    starts = [start for start in whole.starts if start < count]
    lengths = [
        min(length, count - start) for start, length in zip(starts, whole.streams, strict=False)
    ]
    return replace(dataset, samples=Samples(sum(lengths), whole.read, lengths=lengths))
