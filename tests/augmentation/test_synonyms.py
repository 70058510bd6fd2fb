import random
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from augmentation.lexicon import INVARIANT, load_rules
from augmentation.protected_words import is_protected_word
from augmentation.questions import Question
from augmentation.synonyms import ReplaceableWord, WordNetSynonyms
from augmentation.wordnet import Collocations
from embeddings.hub import DISTILBERT
lazy from augmentation.masked_lm import MaskedLMScorer, MaskedLMSynonyms
lazy from augmentation.nlpaug_synonyms import NlpaugSynonyms

BRIDGE = "Who built the 3.5 km bridge in New York?"


@pytest.fixture(scope="module")
def wordnet(nltk_data):
    return WordNetSynonyms()


@pytest.fixture(scope="module")
def get_candidates(wordnet):
    def get_candidates_by_word(text, answer="", context=""):
        targets = wordnet.find_replaceable_words(Question(text, (answer,), context))
        return {text[target.start : target.end]: set(target.candidates) for target in targets}

    return get_candidates_by_word


def test_only_the_verb_of_the_bridge_question_changes_and_it_keeps_its_tense(wordnet):
    results = {wordnet.reword_questions([Question(BRIDGE)], seed)[0] for seed in range(20)}
    assert results == {"Who constructed the 3.5 km bridge in New York?"}


@pytest.mark.parametrize(
    ("question", "word", "synonym"),
    [
        ("Who builds the boats?", "builds", "constructs"),
        ("Who is building the boats?", "building", "constructing"),
        ("Which cars were sold?", "cars", "automobiles"),
        ("What is the largest lake?", "largest", "biggest"),
        ("Who purchased the farm?", "purchased", "bought"),
        ("Who chose the site?", "chose", "selected"),
        ("Where was the site selected?", "selected", "chosen"),
        ("What happens at noon?", "happens", "takes place"),
        ("Which race took place at noon?", "took place", "occurred"),
        ("Besides tea, what is sold?", "Besides", "Apart from"),
    ],
)
def test_synonyms_are_inflected_like_the_word(get_candidates, question, word, synonym):
    assert synonym in get_candidates(question)[word]


@pytest.mark.parametrize(
    ("word", "replaceable_question", "protected_question"),
    [
        pytest.param("last", "Who won the last game?", "How long does the game last?", id="part of speech"),
        pytest.param("goal", "What is the goal of the tax?", "Who scored the goal?", id="sense"),
        pytest.param(
            "believe", "What did Ada believe was wrong?", "What did Ada believe in?", id="preposition"
        ),
        pytest.param("built", "Who built the mill?", "Who built up the mill?", id="particle"),
        pytest.param("buy", "What did Ada buy?", "Into what did Ada buy?", id="fronted preposition"),
        pytest.param("company", "Who owns the company?", "Who owns the ferry company?", id="noun compound"),
        pytest.param("big", "Where is the big barn?", "Where is the big toe?", id="collocation"),
        pytest.param("car", "Who sold the car?", "Who coined the word car?", id="mention"),
    ],
)
def test_context_decides_whether_a_word_is_replaceable(
    get_candidates, word, replaceable_question, protected_question
):
    assert word in get_candidates(replaceable_question)
    assert word not in get_candidates(protected_question)


@pytest.mark.parametrize(
    ("question", "word"),
    [("When did the long war start?", "start"), ("What types of cameras exist?", "types")],
)
def test_tags_are_corrected_for_question_word_order(get_candidates, question, word):
    assert word in get_candidates(question)


def test_a_pair_that_the_passage_repeats_is_protected(get_candidates):
    question = "Where is the main valve?"
    assert "main" in get_candidates(question, context="Close the main valve.")
    assert "main" not in get_candidates(question, context="Close the main valve. The main valve is red.")


def test_exactly_one_word_is_replaced(wordnet):
    text = "Which famous author often purchased the largest cars in the country?"
    results = {wordnet.reword_questions([Question(text)], seed)[0] for seed in range(20)}
    assert len(results) > 3
    assert all(len(set(text.split()) - set(result.split())) == 1 for result in results)


def test_every_rule_is_well_formed_and_has_no_protected_word():
    for (section, lemma), rules in load_rules().items():
        assert section in ("NOUN", "VERB", "ADJ", INVARIANT)
        for rule in rules:
            assert rule.synonyms and lemma not in rule.synonyms
            assert not any(map(is_protected_word, " ".join([lemma, *rule.synonyms]).split())), lemma
            names = {name for name, _ in rule.required + rule.forbidden}
            assert names <= {"form", "previous", "next", "clause", "later", "any", "passage"}, lemma


def test_an_ambiguous_past_form_gets_an_irregular_synonym_only_in_the_passive(get_candidates):
    assert "begins" in get_candidates("What starts the race?")["starts"]
    assert get_candidates("When was the race started?")["started"] == {"begun"}
    assert not {"began", "begun"} & get_candidates("What started the race?").get("started", set())


@pytest.mark.parametrize(
    "question",
    [
        'Who wrote "the big car"?',
        "Who wrote “the big car”?",
        "Who wrote 'the man's big car'?",
        "Who wrote The Big Car?",
        "Who wrote about the CAR?",
        "Who wrote about the car-free town?",
        "Who wrote about the car\u0301?",
        "Who wrote about the cable car?",
    ],
)
def test_titles_names_acronyms_and_parts_of_longer_words_are_protected(get_candidates, question):
    assert {"big", "car"} <= get_candidates("Who wrote about the big car?").keys()
    assert not {"big", "car"} & get_candidates(question).keys()


def test_negations_numbers_and_units_are_protected(get_candidates):
    question = "How long did the first dozen never, not even twice, walk 12 blocks or a mile in a year?"
    assert get_candidates(question).keys() <= {"walk"}


def test_a_name_typed_in_lower_case_is_known_from_the_context(get_candidates):
    question = "What did the doctor buy?"
    assert "doctor" in get_candidates(question, context="The doctor bought a coat.")
    assert "doctor" not in get_candidates(question, context="The Doctor bought a coat.")
    assert "doctor" in get_candidates(question, context="Doctorates are rare.")


def test_answer_words_are_neither_replaced_nor_inserted(get_candidates):
    question = "Which cars were sold?"
    assert "cars" not in get_candidates(question, answer="the red car")
    assert "automobiles" not in get_candidates(question, answer="an automobile").get("cars", set())


def test_synonyms_match_the_preceding_article(get_candidates):
    assert "automobile" in get_candidates("Who sold the car?")["car"]
    assert "automobile" not in get_candidates("Who sold a car?").get("car", set())


WORDS = [
    "Who",
    "built",
    "big",
    "cars",
    "didn't",
    "3.5%",
    "U.S.",
    "never",
    "é",
    "🚲",
    "started",
    "(",
    "?",
    ",",
]


@given(st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from([" ", "  ", "\n", "\u00a0", ""]))))
def test_nothing_but_lower_case_words_ever_changes(wordnet, parts):
    text = "".join(word + separator for word, separator in parts)
    (reworded,) = wordnet.reword_questions([Question(text)], 0)
    replaceable_word = re.compile(r"\b(?!never|didn)[a-z]{3,}\b")
    assert replaceable_word.sub("_", reworded) == replaceable_word.sub("_", text)


def test_the_masked_model_selects_by_context_and_is_batch_invariant():
    scorer = MaskedLMScorer(DISTILBERT)
    choices = ("altitudinous", "tall", "high")
    requests = [
        (text, ReplaceableWord(text.index("big"), text.index("big") + 3, choices))
        for text in ("Who paid such a big price?", "Who is the big man?", "Who, " * 300 + "paid a big price?")
    ]
    batched_results = scorer.select_candidates(requests)
    assert [word for word, _ in batched_results[:2]] == ["high", "tall"]
    assert batched_results == [scorer.select_candidates([request])[0] for request in requests]


def test_the_contextual_method_replaces_one_word_or_none(nltk_data):
    questions = [Question(BRIDGE), Question("Who?"), Question("Who purchased the largest farm?")]
    bridge, unchanged, farm = MaskedLMSynonyms().reword_questions(questions, 0)
    assert (bridge, unchanged) == (BRIDGE.replace("built", "constructed"), "Who?")
    assert farm in ("Who bought the largest farm?", "Who purchased the biggest farm?")


def test_nlpaug_is_deterministic_and_restores_the_global_generator(nltk_data):
    questions = [Question(BRIDGE, key=str(number)) for number in range(5)]
    state = random.getstate()
    results = NlpaugSynonyms().reword_questions(questions, 0)
    assert random.getstate() == state
    assert len(set(results)) > 1
    assert NlpaugSynonyms().reword_questions(questions[::-1], 0) == results[::-1]


def test_missing_nlpaug_names_its_install_command(monkeypatch):
    monkeypatch.delitem(sys.modules, "augmentation.nlpaug_synonyms", raising=False)
    monkeypatch.setitem(sys.modules, "nlpaug.augmenter.word", None)
    with pytest.raises(ImportError, match=r"pip install .*\[nlpaug\]"):
        import augmentation.nlpaug_synonyms  # noqa: F401


def test_collocations_are_those_of_nltks_wordnet_reader(nltk_data):
    from nltk.corpus import wordnet

    expected = {name.replace("_", " ") for name in wordnet.all_lemma_names() if "_" in name}
    assert Collocations()._phrases == expected
