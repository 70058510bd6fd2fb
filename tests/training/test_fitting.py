import numpy as np
import pytest

from reader.training.fitting import _fit_second_stage, _LabelledSpans

PRIOR = (0.2, 0.05, 0.2, 0.05, 0.3)


def compute_scores(features, weights):
    return 1 / (1 + np.exp(-features @ weights))


def sample_spans(weights, seed):
    rng = np.random.default_rng(seed)
    features = np.c_[rng.normal(size=(5000, 4)), np.ones(5000)]
    return _LabelledSpans(features, rng.binomial(1, compute_scores(features, weights)).astype(float))


@pytest.mark.parametrize(("squad_share", "ratio"), [(0.5, 2.0), (0.75, 4.4)])
def test_squad_sets_the_ratio_of_the_stages_but_not_the_scale_of_the_scores(squad_share, ratio):
    other, squad = sample_spans([0.5, 0, 1.5, 0, 1], 0), sample_spans([3.5, 0, 0.25, 0, -2], 1)
    weights = _fit_second_stage(other, squad, prior=PRIOR, squad_share=squad_share)
    assert weights[0] / weights[2] == pytest.approx(ratio, rel=0.2)
    errors = compute_scores(other.features, weights) - other.correctness
    for half in np.array_split(errors[np.argsort(other.features @ weights)], 2):
        assert abs(half.mean()) < 0.03
