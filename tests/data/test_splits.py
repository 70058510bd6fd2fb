from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from embeddings.errors import InputError
from reader.data.schema import Example
from reader.data.splits import Overlap, compute_fingerprints, hold_out, limit_questions, overlap


def make_corpus(passage_count, question_count=4):
    return [
        Example(
            f"{p}.{q}", f"Question {q}?", f"Passage {p}", ("Passage",), ((0, 7),), title=f"Article {p // 20}"
        )
        for p in range(passage_count)
        for q in range(question_count)
    ]


def get_contexts(examples):
    return {example.context for example in examples}


@given(st.integers(1, 420))
def test_a_limit_takes_whole_passages_whatever_their_order(question_count):
    examples = make_corpus(100)
    selected = limit_questions(examples, question_count)
    assert min(question_count, 400) <= len(selected) < question_count + 4
    assert selected == [example for example in examples if example.context in get_contexts(selected)]
    assert selected == limit_questions(examples[::-1], question_count)[::-1]
    assert set(selected) <= set(limit_questions(examples, question_count + 10))


def test_a_limit_is_stratified_by_article():
    assert (
        list(Counter(example.title for example in limit_questions(make_corpus(100), 40)).values()) == [8] * 5
    )


def test_a_limit_counts_originals_and_keeps_their_variants():
    originals = make_corpus(50)
    variants = [replace(e, id=f"{e.id}v", context=f"{e.context}, reworded", original=e.id) for e in originals]
    selected = limit_questions(originals + variants, 100)
    assert selected[:100] == limit_questions(originals, 100)
    assert [e.original for e in selected[100:]] == [e.id for e in selected[:100]]
    assert len(limit_questions(variants, 100)) == 100


def test_a_limit_of_zero_is_refused():
    with pytest.raises(InputError, match="1 or more"):
        limit_questions(make_corpus(2), 0)


@given(st.integers(2, 60), st.floats(0.01, 0.99))
def test_held_out_passages_are_disjoint_from_training(passage_count, fraction):
    examples = make_corpus(passage_count)
    train, held_out = hold_out(examples, fraction)
    assert train and held_out
    assert not get_contexts(train) & get_contexts(held_out)
    assert Counter(train + held_out) == Counter(examples)
    assert abs(len(held_out) - fraction * len(examples)) <= 4


def test_the_held_out_part_is_capped():
    assert len(hold_out(make_corpus(100), max_questions=12)[1]) == 12


def test_variants_neither_leak_nor_are_held_out():
    originals = make_corpus(20)
    variants = [replace(e, id=f"{e.id}v", context=f"{e.context}, reworded", original=e.id) for e in originals]
    train, held_out = hold_out(variants + originals)
    assert held_out == hold_out(originals)[1]
    assert {e.original for e in train if e.original} == {e.id for e in train if not e.original}


def test_the_only_passage_that_can_be_trained_on_stays():
    for trainable_index in range(5):
        examples = [
            e if e.context == f"Passage {trainable_index}" else replace(e, spans=()) for e in make_corpus(5)
        ]
        assert get_contexts(hold_out(examples, 0.99)[0]) == {f"Passage {trainable_index}"}


def test_one_passage_cannot_be_split_even_in_two_spellings():
    examples = make_corpus(1)
    with pytest.raises(InputError, match="`dev`"):
        hold_out([*examples, replace(examples[0], id="other", context=" PASSAGE\n0")])


def test_overlap_is_counted():
    train, dev = (
        make_corpus(3, question_count=1),
        [replace(e, context=e.context.upper()) for e in make_corpus(5)[4:]],
    )
    assert overlap(train, dev) == Overlap(passages=2, questions=2, dev_passages=4, dev_questions=16)


@pytest.mark.parametrize("new_count", [5, 10, 40])
def test_new_passages_beside_seen_ones_are_mostly_trained_on(new_count):
    examples = [
        Example(str(index), "?", f"passage {index}", ("p",), ((0, 1),)) for index in range(200 + new_count)
    ]
    _, held_out = hold_out(examples, seen=compute_fingerprints(examples[:200]))
    assert set(held_out) <= set(examples[200:])
    assert 1 <= len(held_out) <= new_count // 2


def test_same_data_holds_out_the_same_passages_after_training():
    train, held_out = hold_out(examples := make_corpus(40))
    assert hold_out(examples, seen=compute_fingerprints(train)) == (train, held_out)
