import numpy as np

from reader.inference.calibration import fit_calibration
from reader.inference.candidates import Candidates
from reader.inference.schema import PredictionRequest


def test_calibration_recovers_the_weights_that_generated_the_data():
    rng = np.random.default_rng(0)
    features = np.c_[rng.normal(size=(20_000, 2)) * 2, np.ones(20_000)]
    is_correct = rng.random(20_000) < 1 / (1 + np.exp(-features @ [0.7, 0.2, -0.5]))
    np.testing.assert_allclose(
        fit_calibration(features, is_correct.astype(float)), [0.7, 0.2, -0.5], atol=0.05
    )


def compute_log_odds(logits, null_logits, log_partitions, calibration):
    request, logits = PredictionRequest(None, []), np.array(logits)[:, None]
    candidates = Candidates(request, [], None, logits, np.array(null_logits), np.array(log_partitions))
    return candidates.compute_log_odds(logits, calibration)[:, 0]


def test_confident_span_loses_to_a_window_with_a_larger_margin_over_null():
    (first,) = compute_log_odds([9.9], [6.0], [10.0], [1, 0, 0])
    (second,) = compute_log_odds([9.0], [-3.0], [10.0], [1, 0, 0])
    together = compute_log_odds([9.9, 9.0], [6.0, -3.0], [10.0, 10.0], [1, 0, 0])
    assert first > second == together[1] > together[0]


def test_further_windows_do_not_dilute_an_uncalibrated_score():
    log_odds = compute_log_odds(np.log([4.0, 1.0]), [0.0, 0.0], np.log([6.0, 2.0]), None)
    np.testing.assert_allclose(np.exp(log_odds), [4 / 2, 1 / 5])
