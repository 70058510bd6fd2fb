from copy import replace

import pytest

from reader.inference.excerpts import select_windows
from reader.inference.predictor import Predictor
from reader.inference.schema import PassageLayout


@pytest.fixture(scope="module")
def predictor(shared_reader):
    return Predictor(shared_reader.model)


def create_request(predictor, question, texts, **fields):
    requests = predictor.create_requests([question] * len(texts), texts)
    windows = [window for request in requests for window in request.windows]
    return requests[0]._replace(windows=windows, **fields)


def rank_spans(predictor, request, span_count=1, **options):
    return list(next(predictor.rank_spans([request], span_count, **options)))


@pytest.mark.parametrize("always_rescore", [False, True])
def test_spans_lie_inside_one_answer_range(predictor, always_rescore):
    text = "Staff > Ada Byron:\nThe role of Ada Byron is chief engineer. The office of Ada Byron is Leeds."
    ranges = [(text.index(value), text.index(value) + len(value)) for value in ("chief engineer", "Leeds")]
    layout = PassageLayout(text.index("The role"), ranges)
    request = create_request(predictor, "Who is the chief engineer?", [text], layouts=[layout])
    spans = rank_spans(predictor, request, 50, always_rescore=always_rescore)
    assert spans
    assert all(any(low <= span.start < span.end <= high for low, high in ranges) for span in spans)
    unanswerable = request._replace(layouts=[PassageLayout(0, [])])
    assert not rank_spans(predictor, unanswerable, always_rescore=always_rescore)


def test_priors_decide_between_equally_good_windows(predictor):
    texts = ["The ferry leaves at seven.", "The ferry leaves at nine."]
    for index, priors in enumerate([(0, -20), (-20, 0)]):
        request = create_request(predictor, "When does the ferry leave?", texts, priors=priors)
        best, other = rank_spans(predictor, request)
        assert best.window_index == index
        assert other.score < 1e-3 < best.score


FILLER = "Gulls nest on the cliffs below the town in the spring. " * 5
LIGHTHOUSE = "The lighthouse was painted by Ana Reis in 1924. "


def create_predictor(predictor, **changes):
    config = predictor.model.config
    return Predictor(
        predictor.model.replace_config(replace(config, rescorer=replace(config.rescorer, **changes)))
    )


def test_excerpt_is_the_prefix_and_two_sentences_even_in_a_later_window(predictor):
    prefix = "Coast > Beacons:\n"
    text = prefix + FILLER * 8 + LIGHTHOUSE + FILLER
    request = create_request(predictor, "Who painted the lighthouse?", [text])
    request = request._replace(layouts=[PassageLayout(len(prefix))] * len(request.windows))
    (excerpts,) = predictor.create_excerpts(list(predictor.predict_spans([request])), always_rescore=True)
    assert excerpts[0].window_index > 0
    words = "".join(text[start:end] for start, end in dict.fromkeys(map(tuple, excerpts[0].passage.offsets)))
    assert words.startswith("Coast>Beacons:")
    assert LIGHTHOUSE.replace(" ", "") in words
    assert words.count(".") == 2


@pytest.mark.parametrize(
    ("text", "threshold", "prior", "expected"),
    [
        (LIGHTHOUSE + FILLER, 0.2, 0, []),
        (LIGHTHOUSE + FILLER, 0.2, -10, [0]),
        (LIGHTHOUSE + FILLER, 1.0, 0, [0]),
        (LIGHTHOUSE, 0.2, 0, [0]),
    ],
    ids=["confident", "unlikely passage", "below the threshold", "short"],
)
def test_rescorer_runs_only_when_needed(predictor, text, threshold, prior, expected):
    predictor = create_predictor(predictor, threshold=threshold)
    request = create_request(predictor, "Who painted the lighthouse?", [text], priors=[prior])
    assert select_windows(next(predictor.predict_spans([request])), predictor.model.config) == expected
    assert (rank_spans(predictor, request)[0].rescorer_log_odds is not None) == bool(expected)


@pytest.mark.parametrize("question", ["Who painted the lighthouse?", "When was the lighthouse demolished?"])
def test_rescored_span_stays_first_whatever_the_span_count_and_the_neighbours(predictor, question):
    predictor = create_predictor(predictor, threshold=1.0)
    request = create_request(predictor, question, [FILLER, FILLER + LIGHTHOUSE])
    best, spans = rank_spans(predictor, request)[0], rank_spans(predictor, request, 40)
    assert best == spans[0]
    assert best.rescorer_log_odds is not None
    assert [span.score for span in spans] == sorted((span.score for span in spans), reverse=True)
    assert any(span.rescorer_log_odds is None for span in spans)
    neighbour = create_request(predictor, "Where do gulls nest?", [FILLER])
    in_batch = next(list(predictor.rank_spans([neighbour, request]))[1])
    assert in_batch[:3] == best[:3]
    assert in_batch.score == pytest.approx(best.score, abs=0.02)


def test_sentence_longer_than_the_rescorers_window_is_cropped_around_the_span(predictor):
    text = "雨" * 300 + " the lighthouse was painted by Ana Reis " + "雨" * 300
    request = create_request(predictor, "Who painted the lighthouse?", [text])
    (excerpts,) = predictor.create_excerpts(list(predictor.predict_spans([request])), always_rescore=True)
    for excerpt in excerpts:
        start, end = excerpt.candidates.offsets[excerpt.window_index, 0]
        assert len(excerpt.passage) <= 384
        assert excerpt.passage.offsets[1, 0] <= start < end <= excerpt.passage.offsets[-2, 1]


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("When was the lighthouse demolished?", LIGHTHOUSE),
        ("Who is the treasurer?", "Ana Reis is the club's secretary."),
        ("How many days of leave do I get?", "Draft 3"),
        ("Who approves expenses?", "TODO"),
    ],
)
def test_text_without_the_answer_scores_below_a_half(shared_reader, question, text):
    assert shared_reader.answer(question, text, min_score=0.5) == []


def test_answer_keeps_its_sign(shared_reader):
    assert shared_reader.answer("How cold is the store?", "The store is kept at -25 °C.")[0].text == "-25 °C"
