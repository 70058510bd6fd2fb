"""Backtranslation with a fake translator."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from augmentation.backtranslation import Backtranslator, Passage
from augmentation.filters import get_rejection_reason
from augmentation.paraphrasing import Paraphraser, ParaphraseRequest
from augmentation.round_trips import RoundTripResult
from augmentation.segmentation import MAX_SEGMENT_CHARACTERS, split_segments
from augmentation.span_alignment import (
    MIN_SIMILARITY,
    TOKEN,
    align_answer,
    compute_jaccard_similarity,
    extract_bigrams,
)

CONTEXT = "\n The mill is old.  Anna Berg built the bridge. A ferry crosses.\r\nIt is slow. Nobody minds. "
BRIDGE = Passage(CONTEXT, "Who built the bridge?", (CONTEXT.index("Anna"), CONTEXT.index(" built")))
WORDS = [
    "Anna",
    "mill",
    "3.5%",
    "U.S.",
    "e\u0301te\u0301",
    "İz",
    "東京",
    "🚲",
    "a",
    "Yes.",
    "so,",
    "(7)",
    "x" * 90,
]
TEXTS = st.lists(
    st.tuples(st.sampled_from(WORDS), st.sampled_from([" ", " ", "  ", "\n", "\r\n", "\u00a0"])), min_size=1
).map(lambda parts: "".join(word + separator for word, separator in parts))


class FakeSampler:
    """Replaces `RoundTripSampler`, and records its requests."""

    def __init__(self, translate):
        self.translate = translate
        self.requests = set()

    def __call__(self, requests):
        self.requests.update(requests)
        return {
            request: RoundTripResult("étranger", [self.translate(request)] * request.sample_count)
            for request in requests
        }


def prefix_pivot(request):
    return f"{request.pivot.upper()} {request.sentence}"


def run_attempts(sampler, passage, count, hops=1, questions=False):
    paraphraser = Paraphraser(sampler, ["de", "fr"], hops, seed=0)
    variants = Backtranslator(paraphraser, 0, questions).generate_variants(
        [(passage, attempt_index) for attempt_index in range(count)]
    )
    return variants, paraphraser


def get_answer_text(passage):
    return passage.context[slice(*passage.answer)]


@pytest.mark.parametrize(
    ("answer", "sentence", "expected"),
    [
        ("the old bridge", "They crossed the older bridges at noon.", "the older bridges"),
        ("Anna Berg", "It was anna berg's idea.", "anna berg"),
        ("salt traders", "A salt trader came.", "salt trader"),
        ("5", "Of 15 boats, 3.5 or 5 sank.", "5"),
        ("B", "Bob got a B in Biology.", "B"),
        ("3.5%", "Prices rose (3.5%).", "3.5%"),
        ("U.S.", "He left the U.S., for good.", "U.S."),
        ("5", "Five of 15 boats sank.", None),
        ("herring", "They catch fish.", None),
    ],
)
def test_the_answer_is_aligned(answer, sentence, expected):
    span = align_answer(answer, sentence)
    assert (span and sentence[slice(*span)]) == expected


def test_a_tie_goes_to_the_occurrence_nearest_the_expected_position():
    sentence = "Berg thanked the son of Berg"
    assert (align_answer("Berg", sentence, 0.1), align_answer("Berg", sentence, 0.9)) == ((0, 4), (24, 28))


@given(TEXTS, st.sampled_from([*WORDS, "Anna mills", "so, a mill"]))
def test_alignment_matches_exhaustive_search(sentence, answer):
    tokens = [token.span() for token in TOKEN.finditer(sentence)]
    scores = {
        (start, end): compute_jaccard_similarity(
            extract_bigrams(answer), extract_bigrams(sentence[start:end])
        )
        for index, (start, _) in enumerate(tokens)
        for _, end in tokens[index:]
    }
    best = max(scores.values())
    assert scores.get(align_answer(answer, sentence)) == (best if best >= MIN_SIMILARITY else None)


@given(TEXTS)
def test_segments_are_short_ordered_and_omit_only_whitespace(text):
    segments = split_segments(text)
    offsets = [offset for segment in segments for offset in segment]
    assert offsets == sorted(offsets)
    assert all(0 < end - start <= MAX_SEGMENT_CHARACTERS for start, end in segments)
    assert [word for start, end in segments for word in text[start:end].split()] == text.split()


@given(TEXTS, st.data())
def test_an_answer_that_translation_does_not_change_keeps_its_text(text, data):
    tokens = [token.span() for token in TOKEN.finditer(text)]
    first = data.draw(st.integers(0, len(tokens) - 1))
    last = data.draw(st.integers(first, min(first + 4, len(tokens) - 1)))
    passage = Passage(text, "What?", (tokens[first][0], tokens[last][1]))
    variants, _ = run_attempts(FakeSampler(lambda request: request.sentence + " ok"), passage, 3)
    for variant in filter(None, variants):
        assert variant.context.replace(" ok", "") == text
        if not any(passage.answer[0] < end < passage.answer[1] for _, end in split_segments(text)):
            assert get_answer_text(variant) == get_answer_text(passage)


def test_each_part_uses_one_pivot_with_probability_90_percent():
    variants, _ = run_attempts(FakeSampler(prefix_pivot), BRIDGE, 400)
    assert {get_answer_text(variant) for variant in variants} == {"Anna Berg"}
    assert {variant.context.replace("FR ", "").replace("DE ", "") for variant in variants} == {CONTEXT}
    for prefix in ("The mill", "Anna", "A ferry"):
        fractions = [sum(f"{tag} {prefix}" in v.context for v in variants) / 400 for tag in ("FR", "DE")]
        assert sum(fractions) == pytest.approx(0.9, abs=0.04)
        assert min(fractions) > 0.35
    assert all(("FR A ferry" in v.context) == ("FR Nobody" in v.context) for v in variants)


@pytest.mark.parametrize(
    "context",
    ["The mill is old. " * 300 + "Anna came.", "the mill is old and " * 300 + "Anna came to the mill"],
    ids=["many sentences", "one long sentence"],
)
def test_nothing_is_dropped_from_a_long_passage(context):
    sampler = FakeSampler(lambda request: request.sentence.upper())
    start = context.index("Anna")
    variants, _ = run_attempts(sampler, Passage(context, "Who came?", (start, start + 4)), 5)
    assert {variant.context.lower() for variant in variants} == {context.lower()}
    assert context.upper() in {variant.context for variant in variants}
    assert max(len(request.sentence) for request in sampler.requests) <= MAX_SEGMENT_CHARACTERS


SOURCE = "The old bridge over the river was built in 1902."
FRENCH = "Le vieux pont sur la rivière a été construit en 1902."


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        ("In 1902, the ancient bridge across the river was built.", None),
        ("", "empty"),
        (" ...", "empty"),
        (None, "loops"),
        ("The old bridge the old bridge the old bridge in 1902.", "loops"),
        (FRENCH, "still in the pivot language"),
        ("The old pont sur la rivière was built in 1902.", "still in the pivot language"),
        ("The old мост over the river was built in 1902.", "still in the pivot language"),
        ("The old bridge, 1902.", "cut short"),
        ("The old bridge over the river was built in 1920.", "changed a number"),
        ("The young woman and her father went home in 1902.", "drifted"),
        ("The old bridge over the river wasn't built in 1902.", "changed a negation"),
    ],
)
def test_a_rejected_translation_is_counted_and_the_source_is_kept(result, reason):
    def sample_round_trips(requests):
        return {request: RoundTripResult(FRENCH, [result] * request.sample_count) for request in requests}

    variants, paraphraser = run_attempts(sample_round_trips, Passage(SOURCE, "When?", (43, 47)), 2)
    assert {variant.context for variant in variants} == {SOURCE if reason else result}
    assert {get_answer_text(variant) for variant in variants} == {"1902"}
    assert paraphraser.rejection_counts == ({reason: 2} if reason else {})


def test_a_recomputed_round_trip_is_filtered_again():
    results = iter([SOURCE.replace("old", "ancient"), SOURCE.replace("1902", "1920")])
    paraphraser = Paraphraser(FakeSampler(lambda request: next(results)), ["fr"], hops=1, seed=0)
    request = ParaphraseRequest(SOURCE, "fr", 0, 1)
    assert "ancient" in paraphraser.paraphrase_sentences([request])[request]
    assert paraphraser.paraphrase_sentences([request]) == {request: SOURCE}


def test_a_question_must_keep_its_question_word_and_mark():
    question = "Which bridge was built first?"
    assert get_rejection_reason(question, "?", "What bridge was built first?") is None
    assert get_rejection_reason(question, "?", "When was the first bridge built?") == "asks something else"
    assert get_rejection_reason(question, "?", "Which bridge was built first.") == "asks something else"


def test_a_variant_that_lost_its_answer_is_discarded():
    passage = Passage(CONTEXT, "What did Anna build?", (CONTEXT.index("bridge"), CONTEXT.index(". A ferry")))
    sampler = FakeSampler(lambda request: request.sentence.replace("bridge", "viaduct"))
    variants, _ = run_attempts(sampler, passage, 30)
    assert None in variants
    assert {get_answer_text(variant) for variant in variants if variant} == {"bridge"}


@pytest.mark.parametrize(
    ("source", "result", "reason"),
    [
        ("Later, Berg sailed to Oslo.", "Berg then sailed to Oslo.", None),
        ("Later, Berg sailed to Oslo.", "Later, Mountain sailed to Oslo.", "lost a name"),
        ("The ferry doesn’t stop there.", "The ferry never stops there.", None),
        ("The ferry does not stop there.", "The ferry does stop there.", "changed a negation"),
    ],
)
def test_names_and_negations_must_survive(source, result, reason):
    assert get_rejection_reason(source, "?", result) == reason


@pytest.mark.parametrize(
    ("translated", "expected"),
    [
        ("a salt trader from the north", "salt trader from the north"),
        ("salt traders of the north", "salt traders of the north"),
        ("wool traders from the north", None),
        ("salt traders from the south", None),
    ],
)
def test_an_answer_must_keep_its_first_and_last_words(translated, expected):
    answer = "salt traders from the north"
    context = f"The harbour village was founded by {answer} before the winter."
    passage = Passage(context, "Who founded it?", (context.index(answer), context.index(" before")))
    sampler = FakeSampler(lambda request: request.sentence.replace(answer, translated))
    (variant,), _ = run_attempts(sampler, passage, 1)
    assert (variant and get_answer_text(variant)) == expected


def test_questions_are_translated_only_when_enabled():
    assert {variant.question for variant in run_attempts(FakeSampler(prefix_pivot), BRIDGE, 4)[0]} == {
        BRIDGE.question
    }
    questions = {
        variant.question for variant in run_attempts(FakeSampler(prefix_pivot), BRIDGE, 4, questions=True)[0]
    }
    assert questions == {f"FR {BRIDGE.question}", f"DE {BRIDGE.question}"}


def test_a_second_hop_takes_the_other_pivot_and_reuses_the_first():
    one_hop, two_hops = FakeSampler(prefix_pivot), FakeSampler(prefix_pivot)
    run_attempts(one_hop, BRIDGE, 10)
    variants, _ = run_attempts(two_hops, BRIDGE, 10, hops=2)
    assert {variant.context.partition("Anna")[0][-6:] for variant in variants} >= {"FR DE ", "DE FR "}
    assert one_hop.requests <= two_hops.requests
    assert len(two_hops.requests) == 2 * len(one_hop.requests)


def test_more_attempts_and_more_questions_share_a_bounded_pool():
    small_job, large_job = FakeSampler(prefix_pivot), FakeSampler(prefix_pivot)
    run_attempts(small_job, BRIDGE, 30)
    run_attempts(large_job, Passage(CONTEXT, "What did Anna build?", BRIDGE.answer, key="other"), 300)
    assert small_job.requests == large_job.requests


def test_rewording_exhausts_one_round_trip_before_the_next():
    sampler = FakeSampler(prefix_pivot)
    backtranslator = Backtranslator(Paraphraser(sampler, ["de", "fr"], 1, seed=0), 0)
    request_counts = []
    for attempt_index in backtranslator.list_attempts_by_cost(3):
        backtranslator.reword_questions([(BRIDGE.question, attempt_index)])
        request_counts.append(len(sampler.requests))
    assert request_counts == [1, 1, 1, 2, 2, 2, 3, 3, 3]
