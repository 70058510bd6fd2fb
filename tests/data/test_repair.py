import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reader.data.loading import load_with_diagnostics
from reader.data.offsets import AnswerLocator
from reader.data.schema import Cause

DEPOT = "The depot opens at noon."


def make_row(context=DEPOT, answer="noon", start=19, **fields):
    answers = [{"text": answer, "answer_start": start}]
    return {"id": "q", "question": "When?", "context": context, "answers": answers} | fields


@pytest.fixture
def load_rows(tmp_path):
    def load_rows(*rows, **options):
        path = tmp_path / "rows.json"
        path.write_text(json.dumps(rows))
        examples, diagnostics = load_with_diagnostics([str(path)], **options)
        assert all(diagnostic.file == str(path) for diagnostic in diagnostics)
        return examples, [(diagnostic.id, diagnostic.cause) for diagnostic in diagnostics]

    return load_rows


@pytest.mark.parametrize(
    ("context", "answer", "start", "expected", "cause"),
    [
        (DEPOT, "noon", 19, (19, 23), None),
        ("🚲🚲 " + DEPOT, "noon", 24, (22, 26), Cause.START_MOVED),
        ("🚲" * 6 + " up, up", "up", 13, (7, 9), Cause.START_MOVED),  # The second "up" is nearer.
        ("ééééé up, up", "up", 11, (6, 8), Cause.START_MOVED),  # Counted in UTF-8 bytes.
        ("a\r\nb\r\nc\r\nd\r\ne\r\nup up", "up", 13, (18, 20), Cause.START_MOVED),
        ("noon or noon", "noon", 7, (8, 12), Cause.START_MOVED),
        ("noon or noon", "noon", 1, (0, 4), Cause.START_MOVED),
        ("A tart art show", "art", 5, (7, 10), Cause.START_MOVED),  # Equally near, but a whole word.
        ("A tart art show", "art", 4, (3, 6), Cause.START_MOVED),
        ("up" + "." * 700 + "up", "up", 360, (702, 704), Cause.START_MOVED),
        (DEPOT, "noon", 900, (19, 23), Cause.START_MOVED),
        (DEPOT, " noon", 18, (19, 23), Cause.TRIMMED),
        (DEPOT, "noon ", 19, (19, 23), Cause.TRIMMED),
        ("\n\n  " + DEPOT, "noon", 23, (23, 27), None),
        (DEPOT, "noon", "19.0", (19, 23), None),
        (DEPOT, "noon", -1, (19, 23), Cause.START_FOUND),
        (DEPOT, "noon", "n/a", (19, 23), Cause.START_FOUND),
        ("In 1940, 3.40 or 40.5, then 40", "40", None, (28, 30), Cause.START_FOUND),
        ("It is 40cm deep", 40, None, (6, 8), Cause.START_FOUND),
        ("仓库中午开门", "中午", None, (2, 4), Cause.START_FOUND),
        ("noon or noon", "noon", None, (0, 4), Cause.AMBIGUOUS),
        ("Japanese tea", "Japan", None, (0, 5), Cause.INSIDE_WORD),
        ("İİ at Noon", "noon", None, (6, 10), Cause.RESPELLED),
        ("the guard’s\xa0van", "guard's van", 4, (4, 15), Cause.RESPELLED),
        ("a cafe\u0301 here", "café", None, (2, 7), Cause.RESPELLED),
        ("one\r\ntwo", "one\ntwo", 0, (0, 8), Cause.RESPELLED),
    ],
)
def test_spans_are_repaired_and_the_context_is_kept(load_rows, context, answer, start, expected, cause):
    (example,), diagnostics = load_rows(make_row(context, answer, start))
    assert example.context == context
    assert example.spans == (expected,)
    assert example.answers == (context[slice(*expected)],)
    assert diagnostics == ([("q", cause)] if cause else [])


FRAGMENTS = st.lists(st.sampled_from(["up", " ", "\r\n", "🚲", "é", "İ", "中", "."])).map("".join)
LENGTH_FUNCTIONS = {
    "utf-16": lambda text: len(text.encode("utf-16-le")) // 2,
    "lf": lambda text: len(text.replace("\r\n", "\n")),
    "utf-8": lambda text: len(text.encode()),
}


@given(FRAGMENTS, FRAGMENTS, st.sampled_from(sorted(LENGTH_FUNCTIONS)))
def test_a_miscounted_start_is_converted_despite_an_earlier_occurrence(before, after, unit):
    context = f"noon{'-' * 200}{before}noon{after}"
    position = 204 + len(before)
    span, _ = AnswerLocator(context).locate_answer("noon", LENGTH_FUNCTIONS[unit](context[:position]))
    assert span == (position, position + 4)


@given(st.text(min_size=1), st.data(), st.none() | st.integers(0, 50))
def test_any_part_of_a_context_is_found_whatever_the_start(context, data, start):
    first = data.draw(st.integers(0, len(context) - 1))
    answer = context[first : data.draw(st.integers(first + 1, len(context)))]
    if answer.strip():
        span, cause = AnswerLocator(context).locate_answer(answer, start)
        assert context[slice(*span)] == answer.strip() or cause is Cause.RESPELLED


def test_an_absent_answer_is_scored_but_not_trained_on(load_rows):
    (example,), diagnostics = load_rows(make_row(answer="midnight"))
    assert (example.answers, example.labelled, example.trainable) == (("midnight",), True, False)
    assert diagnostics == [("q", Cause.NOT_FOUND)]


@pytest.mark.parametrize("blank", [[], None, "", [{"text": " "}], {"text": [], "answer_start": []}])
def test_a_blank_answer_is_impossible_only_with_a_flag(load_rows, blank):
    (plain,), diagnostics = load_rows(make_row(answers=blank))
    assert not plain.labelled and not plain.trainable
    assert diagnostics == [("q", Cause.UNLABELLED)]
    assert not load_rows(make_row(answers=blank, is_impossible="FALSE"))[0][0].impossible
    assert load_rows(make_row(answers=blank, is_impossible=True))[0][0].impossible
    assert load_rows(make_row(answers=blank), blank_is_impossible=True)[0][0].impossible
    assert not load_rows(make_row(), blank_is_impossible=True)[0][0].impossible


def test_the_impossible_flag_overrides_an_answer(load_rows):
    (example,), diagnostics = load_rows(make_row(is_impossible=True))
    assert (example.impossible, example.answers, example.spans) == (True, (), ())
    assert diagnostics == [("q", Cause.IMPOSSIBLE_WITH_ANSWER)]


def test_ids_become_unique_text_without_taking_a_later_one(load_rows):
    examples, diagnostics = load_rows(
        make_row(id=0), make_row(id=0), make_row(id="0-2"), make_row(id=None), make_row(id=None)
    )
    ids = [example.id for example in examples]
    assert ids[:3] == ["0", "0-3", "0-2"]
    assert len(set(ids)) == 5
    assert diagnostics == [
        ("0-3", Cause.ID_REPEATED),
        (ids[3], Cause.ID_GENERATED),
        (ids[4], Cause.ID_GENERATED),
        (ids[4], Cause.ID_REPEATED),
    ]


def test_generated_ids_survive_reordering_and_differ_by_context(load_rows):
    rows = [make_row(id=""), make_row("Lunch is at noon.", start=12, id="")]
    examples, _ = load_rows(*rows)
    assert examples == load_rows(*reversed(rows))[0][::-1]
    assert examples[0].id != examples[1].id


def test_repairing_starts_does_not_scan_the_context_for_each_answer():
    class CountingContext(str):
        scanned_length = 0

        def find(self, text, start=0, end=None):
            self.scanned_length += len(self[start:end])
            return super().find(text, start, end)

        def rfind(self, text, start=0, end=None):
            self.scanned_length += len(self[start:end])
            return super().rfind(text, start, end)

    context = CountingContext("é noon " * 5000)
    locator = AnswerLocator(context)
    spans = [locator.locate_answer("noon", start + 1).span for start in range(2, len(context), 7)]
    assert all(context[start:end] == "noon" for start, end in spans)
    assert 0 < context.scanned_length < 5000 * 200


def test_blank_questions_and_contexts_are_listed(load_rows):
    examples, diagnostics = load_rows(make_row(), make_row(id="a", question=" "), make_row("", id="b"))
    assert len(examples) == 1
    assert diagnostics == [("a", Cause.NO_QUESTION), ("b", Cause.NO_CONTEXT)]


def test_a_lone_surrogate_is_replaced_without_moving_offsets(load_rows):
    (example,), diagnostics = load_rows(make_row("\ud83d noon", start=2))
    assert (example.context, example.spans) == ("\ufffd noon", ((2, 6),))
    assert diagnostics == [("q", Cause.BROKEN_CHARACTER)]


@pytest.mark.parametrize(("span", "expected"), [([4, 8], (4, 9)), ([0, 8], (0, 9)), ([2, 6], (0, 9))])
def test_mrqa_trains_on_its_span_and_scores_against_its_answers(load_rows, span, expected):
    detected = [{"text": "The depot", "char_spans": [span]}]
    (example,), _ = load_rows(
        make_row(qid="mrqa", answers=["The depot", "a store"], detected_answers=detected)
    )
    assert (example.id, example.answers, example.spans) == ("mrqa", ("The depot", "a store"), (expected,))
