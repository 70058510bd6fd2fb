import random
from copy import replace

import numpy as np
import pytest
import torch

from embeddings.errors import InputError
from reader.commands import main
from reader.data.loading import load_examples
from reader.data.schema import Example
from reader.data.writing import write_squad
from reader.variants.augment import augment, list_unsupported_pivots, reword_questions
from reader.variants.settings import VariantSettings

pytestmark = pytest.mark.usefixtures("nltk_data")

CONTEXT = "The old bridge was built by Anna Berg.  A ferry still crosses the river."
BRIDGE = Example("bridge", "Who built the bridge?", CONTEXT, ("Anna Berg",), ((28, 37),))
FERRY = Example("ferry", "What crosses the river?", CONTEXT, ("ferry",), ((42, 47),))


@pytest.fixture(scope="module")
def examples(sample):
    return load_examples([str(sample / "train.json")])


@pytest.fixture
def translation_settings(tiny_t5, cache_directory):
    return VariantSettings(backtranslate=6, translator=tiny_t5, pivots=("fr", "de"))


def test_the_command_keeps_every_original_and_names_each_variant(examples, sample, tmp_path, capsys):
    output_path = tmp_path / "out.json"
    assert main(["augment", str(sample / "train.json"), "--syn-prob", "1", "--out", str(output_path)]) == 0
    written = load_examples([str(output_path)])
    assert written[: len(examples)] == examples
    variants, originals = written[len(examples) :], {example.id: example for example in examples}
    assert len(variants) > len(examples) / 5
    assert len({example.id for example in written}) == len(written)
    for variant in variants:
        original = originals[variant.original]
        assert variant.question != original.question
        assert replace(variant, id=original.id, question=original.question, original=None) == original
    assert f"{len(variants)} of {len(examples)} variants made" in capsys.readouterr().err


def test_probability_zero_writes_only_the_originals(tmp_path):
    input_path, output_path = tmp_path / "data.json", tmp_path / "out.json"
    write_squad([BRIDGE], input_path)
    assert main(["augment", str(input_path), "--syn-prob", "0", "--out", str(output_path)]) == 0
    assert [example.id for example in load_examples(output_path)] == [BRIDGE.id]


def test_naming_a_built_in_transform_enables_it_once(examples, translation_settings):
    def run_synonyms(**options):
        return augment(examples[:20], VariantSettings(**options))

    assert run_synonyms(transform=["synonyms"]) == run_synonyms(syn_prob=1) != examples[:20]
    assert run_synonyms(transform=["synonyms", "synonyms"], syn_prob=0.5) == run_synonyms(syn_prob=0.5)
    settings = replace(translation_settings, backtranslate=0, transform=["backtranslation"])
    assert [example.id for example in augment([BRIDGE], settings)] == ["bridge", "bridge-bt1"]


def test_a_variant_depends_on_the_seed_and_its_example_alone(examples):
    def get_variants(examples, **settings):
        return {example for example in augment(examples, VariantSettings(**settings)) if example.original}

    all_variants, half = get_variants(examples, syn_prob=1), get_variants(examples, syn_prob=0.5)
    assert half < all_variants
    assert len(half) / len(all_variants) == pytest.approx(0.5, abs=0.12)
    assert get_variants(examples[:70][::-1], syn_prob=0.5) | get_variants(examples[70:], syn_prob=0.5) == half
    assert get_variants(examples, syn_prob=0.5, seed=1) != half


def test_global_random_state_is_unchanged(translation_settings):
    def get_rng_states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = get_rng_states()
    assert len(augment([BRIDGE], replace(translation_settings, syn_prob=1))) > 2
    assert get_rng_states() == before


def test_backtranslated_variants_are_distinct_and_contain_their_answers(
    translation_settings, tmp_path, capsys
):
    data, output_path = tmp_path / "data.json", tmp_path / "out.json"
    write_squad([BRIDGE, FERRY], data)
    flags = ["--backtranslate", "4", "--translator", translation_settings.translator, "--pivots", "fr", "de"]
    assert main(["augment", str(data), "--out", str(output_path), *flags]) == 0
    variants = [example for example in load_examples([str(output_path)]) if example.original == "bridge"]
    assert len({variant.context for variant in variants} - {CONTEXT}) == len(variants) == 4
    assert {variant.context[slice(*variant.spans[0])] for variant in variants} == {"Anna Berg"}
    assert "answer not found again" in capsys.readouterr().err  # "ferry" is backtranslated as "boat".


def test_a_smaller_job_is_served_from_the_cache_of_a_larger_one(translation_settings, monkeypatch):
    larger_job = augment([BRIDGE, FERRY], translation_settings)
    monkeypatch.delattr("augmentation.round_trips.Decoder")
    smaller_job = augment(
        [BRIDGE, FERRY], replace(translation_settings, backtranslate=2, pivots=("de", "fr"))
    )
    assert {BRIDGE, FERRY} < set(smaller_job) < set(larger_job)


def test_unanswerable_questions_stay_unanswerable_and_unlabelled_ones_get_no_variant(translation_settings):
    unlabelled = Example("blank", "Who built the mill?", CONTEXT)
    impossible = replace(unlabelled, id="none", impossible=True)
    variants = augment([unlabelled, impossible], replace(translation_settings, syn_prob=1))[2:]
    assert {(v.original, v.impossible, v.answers, v.spans) for v in variants} == {("none", True, (), ())}


def test_augmenting_twice_repeats_no_variant_and_no_id():
    once = augment([BRIDGE], VariantSettings(syn_prob=1))
    assert len(once) == 2
    assert augment(once, VariantSettings(syn_prob=1)) == once
    same_id_example = replace(FERRY, id=once[1].id)
    ids = [example.id for example in augment([BRIDGE, same_id_example], VariantSettings(syn_prob=1))]
    assert len(set(ids)) == len(ids) > 2


def test_rewording_changes_only_questions(translation_settings, expected_paraphrases):
    # The tiny translator was trained on statements only, so one is used as the question.
    known = replace(FERRY, question="The old bridge was built by Anna Berg.")
    untranslatable = replace(BRIDGE, question="12?")
    reworded, unchanged = reword_questions([known, untranslatable], translation_settings)
    assert (
        reworded.question
        in expected_paraphrases[known.question, "fr"] | expected_paraphrases[known.question, "de"]
    )
    assert (replace(reworded, question=known.question), unchanged) == (known, untranslatable)


def test_unsupported_pivots_are_refused_before_any_work(translation_settings, cache_directory):
    settings = replace(translation_settings, pivots=("fr", "ja"))
    assert list_unsupported_pivots(settings) == ["ja"]
    assert list_unsupported_pivots(replace(settings, backtranslate=0)) == []
    with pytest.raises(InputError, match="through ja; choose `pivots` from fr de"):
        augment([BRIDGE], settings)
    assert not cache_directory.exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["data.json"], "give --syn-prob, --backtranslate or --transform"),
        (["data.json", "--synonyms", "nlpaug"], "no transform is enabled"),
        (["data.json", "--transform", "typo"], "give --plugin the module"),
        (["data.json", "--transform", "backtranslation", "--pivots", "xx"], "choose --pivots from"),
        (["squad-dev", "--syn-prob", "1"], "never augmented"),
        (["robustqa-ood-test", "--syn-prob", "1"], "never augmented"),
        (["squad-addonesent", "--syn-prob", "1"], "never augmented"),
        (["my-dev", "--syn-prob", "1"], "not a file"),
        (["out.json", "--syn-prob", "1"], "also an input"),
        ([".", "--syn-prob", "1"], "also an input"),
        (["data.json", "--syn-prob", "1", "--out", "out.csv"], "ends in .json"),
        (["data.json", "--syn-prob", "10"], "from 0 to 1"),
        (["data.json", "--syn-prob", "nan"], "from 0 to 1"),
        (["data.json", "--backtranslate", "-1"], "from 0 to 10,000"),
        (["data.json", "--backtranslate", "1", "--hops", "0"], "from 1 to 100"),
        (["data.json", "--backtranslate", "1", "--pivots", "far"], "through ja ko"),
        (["data.json", "--backtranslate", "1", "--translator", "./no/such/model"], "./no/such/model"),
    ],
)
def test_bad_input_is_one_line_and_overwrites_nothing(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_squad([BRIDGE], tmp_path / "data.json")
    (tmp_path / "out.json").write_text("earlier")
    (tmp_path / "squad-dev").mkdir()  # The name still means the public set.
    assert main(["augment", "--out", "out.json", *arguments]) == 2
    last_line = capsys.readouterr().err.splitlines()[-1]
    assert last_line.startswith("error:")
    assert cause in last_line
    assert (tmp_path / "out.json").read_text() == "earlier"
