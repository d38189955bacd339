import numpy as np
import pytest

from edgeq.evaluate.decoders import Classifier
from edgeq.quantize.close_calls import settle_close_calls


@pytest.mark.parametrize("is_softmax", [False, True])
@pytest.mark.parametrize(("noise", "runs"), [(0, (24, 24)), (0.1, (25, 150)), (9, (300, 300))])
def test_the_answers_are_the_references_however_far_the_fast_kernels_stray(is_softmax, noise, runs):
    random, asked = np.random.default_rng(0), []
    true = random.normal(0, 3, (300, 10))
    fast = true + random.normal(0, noise, true.shape)
    if is_softmax:
        true, fast = (np.exp(x) / np.exp(x).sum(axis=1, keepdims=True) for x in (true, fast))
    settled = settle_close_calls(
        Classifier(0, 10, is_softmax),
        {at: [scores] for at, scores in enumerate(fast)},
        lambda order: (asked.append(at) or (at, [true[at]]) for at in order),
    )
    answers = {at: scores.argmax() for at, (scores,) in settled}
    assert answers == dict(enumerate(true.argmax(axis=1)))
    assert runs[0] <= len(asked) <= runs[1]
