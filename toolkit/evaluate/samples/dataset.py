"""Opens what `--data` names, as inputs that are ready for a model."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from edgeq.errors import DataError, UsageError
from edgeq.evaluate.decoders import Classifier, Decoder, decoder_for
from edgeq.evaluate.feedback import Feedback, at_rest, read_feedback
from edgeq.evaluate.samples.evidence import Evidence, UnknownNormalizationError
from edgeq.evaluate.samples.frames import Frames
from edgeq.evaluate.samples.labels import label_fault
from edgeq.evaluate.samples.layout import has_colours
from edgeq.evaluate.samples.normalization import RAW, list_flags
from edgeq.evaluate.samples.options import DataOptions
from edgeq.evaluate.samples.preprocessing import Preprocessor
from edgeq.evaluate.samples.rules import InputRules
from edgeq.evaluate.samples.samples import Samples
from edgeq.evaluate.samples.waveform import hop_ms
from edgeq.ir.graph import Array, Model
from edgeq.oracle import seeded_inputs

SEEDED_SAMPLES = 8
SEEDED_STEPS = 200  # for a model with state, which runs them again after a reset
_NO_OPTIONS = DataOptions()


@dataclass(frozen=True)
class Dataset:
    source: Path | None  # None for seeded inputs
    samples: Samples
    preprocessors: Sequence[Preprocessor] = ()  # one per input, unless the inputs are seeded
    label_offset: int = 0  # already added to the labels
    class_names: Sequence[str] = ()
    feedback: Feedback = ()  # the samples hold those inputs at rest
    step_ms: float | None = None  # the sound that a sample covers, if known
    decoder: Decoder | None = None  # of the outputs of the model that it was opened for
    frames: Frames | None = None  # from which the samples were made, with --frames

    def __iter__(self) -> Iterator[list[Array]]:
        for arrays in self.samples:
            if self.preprocessors:
                arrays = [step(x) for step, x in zip(self.preprocessors, arrays, strict=True)]
            yield arrays

    @property
    def answer_names(self) -> Sequence[str]:
        """The names of class folders say what the samples are, and not what the model answers."""
        return (
            () if list(self.class_names) == list(self.samples.class_folders) else self.class_names
        )

    @cached_property
    def digest(self) -> str | None:
        """Of the stored samples with their labels, whatever their names and order."""
        if self.samples.digests is None:
            return None
        stated = (label - self.label_offset for label in self.samples.labels or ())
        total = 0
        for content, label in itertools.zip_longest(self.samples.digests(), stated):
            total += int.from_bytes(hashlib.sha256(content + str(label).encode()).digest())
        return f"{total % 2**256:064x}"


def open_dataset(
    model: Model,
    source: Path | None,
    options: DataOptions = _NO_OPTIONS,
    *,
    scored: bool = True,
    like: Dataset | None = None,
) -> Dataset:
    """Stops where the samples cannot be fed rightly or, if `scored`, their labels be believed.

    Pictures take the normalization that the labels of `like` have shown, if nothing else does.
    """
    feedback = read_feedback(model, options.feed)
    if source is None:
        seeded = _seeded(model, replace(options, feed=(), hop=None), feedback)
        step_ms, decoder = _step_ms(seeded, options), decoder_for(model, feedback)
        return Dataset(None, seeded, feedback=feedback, step_ms=step_ms, decoder=decoder)
    # Seeded inputs, which a plain build may use, do not wait for the readers' libraries.
    from edgeq.evaluate.samples.labelling import open_labelled

    if options.bgr and not any(map(has_colours, model.main.inputs)):
        raise UsageError("The model takes no picture in colour. Leave --bgr out.")
    try:
        source.stat()
        samples, decoder, names = open_labelled(source, model, feedback, options, scored)
    except OSError as error:
        raise DataError(
            f"Cannot read {error.filename}: {error.strerror}. Check the path."
        ) from error
    if like and like.samples.labels and not samples.lengths:  # they stand alone as those do
        samples = replace(samples, lengths=[1] * samples.count)
    if scored and options.label_offset and not (samples.is_labelled or samples.label_doubt):
        raise UsageError(f"{source} has no labels for --label-offset to move. Leave it out.")
    evidence = None
    if isinstance(decoder, Classifier):
        fault = label_fault(samples, decoder.classes, options.label_offset)
        if fault and scored:
            raise DataError(f"{source} {fault}")
        if fault:
            samples = replace(samples, label_doubt=fault)
        elif samples.labels:
            evidence = Evidence(model, source, samples, decoder, options, feedback)
    fed, places = {feed.input for feed in feedback}, range(len(model.main.inputs))
    rules = [InputRules(model, at, samples, options, at in fed, decoder) for at in places]
    steps = _preprocessors(rules, evidence, scored, like)
    if evidence and scored:
        evidence.require_best_numbering(steps)
    names = names or [""] * options.label_offset + list(samples.class_folders)
    step_ms = _step_ms(samples, options)
    return Dataset(source, samples, steps, options.label_offset, names, feedback, step_ms, decoder)


def _step_ms(samples: Samples, options: DataOptions) -> float | None:
    if samples.sound:
        return samples.sound.hop_ms
    return hop_ms(options.hop, options.sample_rate or 0) if options.hop else None


def _seeded(model: Model, options: DataOptions, feedback: Feedback) -> Samples:
    if options != _NO_OPTIONS:
        given = next(name for name, value in vars(options).items() if value)
        raise UsageError(
            f"--{given.replace('_', '-')} applies to samples. Add --data, or leave it out."
        )

    lengths = [SEEDED_STEPS] * 2 if feedback or model.keeps_state else [SEEDED_SAMPLES]
    rests = {feed.input: at_rest(model.main.inputs[feed.input]) for feed in feedback}

    def read(numbers: Sequence[int]) -> Iterator[list[Array]]:
        drawn = (arrays for length in lengths for arrays in seeded_inputs(model, length))
        for number, arrays in enumerate(drawn):
            if number in numbers:
                yield [rests.get(at, values) for at, values in enumerate(arrays)]

    return Samples(sum(lengths), read, lengths=lengths)


def _preprocessors(
    rules: Sequence[InputRules], evidence: Evidence | None, scored: bool, like: Dataset | None
) -> list[Preprocessor]:
    decided = [each.decide() for each in rules]
    if all(decided):
        return list(filter(None, decided))
    first = rules[decided.index(None)]
    choices = {
        choice: [
            step or each.preprocessor("labels", choice)
            for step, each in zip(decided, rules, strict=True)
        ]
        for choice in first.possible_normalizations()
    }
    if like and RAW in choices and any(step.rule == "labels" for step in like.preprocessors):
        return choices[RAW]
    unknown = f"The model does not say how its input {first.tensor.name!r} is normalized."
    if not (evidence and choices):
        raise UnknownNormalizationError(
            f"{unknown} Give the --mean and --std that it was trained with."
            + " The usual ones are:" * bool(choices),
            *list_flags(choices),
        )
    evidence.require_raw_pixels(choices, unknown, scored)
    return choices[RAW]
