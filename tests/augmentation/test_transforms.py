"""Users' transforms: the registry, seeding, and validation of their variants."""

import copy
import json
import subprocess
import sys

import numpy as np
import pytest

from embeddings.errors import InputError
from reader.commands import main
from reader.data.loading import load_examples
from reader.data.schema import Example
from reader.variants import registry
from reader.variants.augment import augment
from reader.variants.registry import get_transform, register_transform
from reader.variants.settings import VariantSettings

CONTEXT = "The old bridge was built by Anna Berg."
BRIDGE = Example("bridge", "Who built the bridge?", CONTEXT, ("Anna Berg",), ((28, 37),))
AGE = Example("age", "What is the bridge like?", CONTEXT, ("old",), ((4, 7),))


@pytest.fixture(autouse=True)
def isolated_registry(monkeypatch):
    monkeypatch.setattr(registry, "_transforms", dict(registry._transforms))


def run_transform(function, examples=(BRIDGE,), name="custom", seed=0):
    register_transform(name)(function)
    return augment(examples, VariantSettings(transform=[name], seed=seed))[len(examples) :]


def append_random_number(example, rng):
    yield copy.replace(example, question=f"{example.question} {rng.randrange(10**6)}")


def test_only_trainable_originals_get_variants_with_new_ids():
    unlabelled = Example("unlabelled", "Who?", CONTEXT)
    impossible = Example("impossible", "Why?", CONTEXT, impossible=True)
    existing_variant = copy.replace(BRIDGE, id="bridge-custom1", question="Whose?", original="bridge")
    variants = run_transform(append_random_number, [BRIDGE, unlabelled, impossible, existing_variant])
    assert [(variant.id, variant.original) for variant in variants] == [
        ("bridge-custom2", "bridge"),
        ("impossible-custom1", "impossible"),
    ]


def test_the_rng_depends_on_the_seed_the_name_and_the_example_id():
    def get_numbers(examples, **options):
        return [
            variant.question.split()[-1]
            for variant in run_transform(append_random_number, examples, **options)
        ]

    numbers = get_numbers([BRIDGE, AGE])
    assert numbers == ["210852", "425654"]
    assert get_numbers([AGE]) == numbers[1:]
    assert len({*numbers, *get_numbers([BRIDGE], seed=1), *get_numbers([BRIDGE], name="other")}) == 4


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"context": "Yes. " + CONTEXT}, "span does not match the context"),
        ({"answers": ("Berg",)}, "span does not match the context"),
        ({"spans": ((-10, -1),)}, "span does not match the context"),
        ({"context": CONTEXT[:-1], "spans": ((28, 99),)}, "span does not match the context"),
        ({"spans": ((28, 37), (0, 3))}, "span does not match the context"),
        ({"spans": ()}, "no span, and not impossible"),
        ({"impossible": True}, "impossible, but has a span"),
        ({"question": " "}, "blank question or context"),
        ({"question": None}, "a field has the wrong type"),
        ({"answers": "Anna Berg"}, "a field has the wrong type"),
        ({"spans": (28, 37)}, "a field has the wrong type"),
        ({"question": "Did anna berg build it?"}, "answer leaked into the question"),
    ],
)
def test_an_invalid_variant_is_rejected_and_counted(changes, reason, caplog):
    assert run_transform(lambda example, rng: [copy.replace(example, **changes)]) == []
    assert f"1 discarded ({reason}: 1)" in caplog.text


def test_every_attempt_is_counted_once(caplog):
    caplog.set_level("INFO")
    variant = copy.replace(BRIDGE, question="Who made it?")
    assert len(run_transform(lambda example, rng: [example, variant, variant, "Who made it?"])) == 1
    assert caplog.messages == [
        "custom: 1 of 4 variants made, 1 unchanged, 1 duplicated, 1 discarded (not an Example: 1)"
    ]


@pytest.mark.parametrize(
    "changes",
    [
        {"context": "Yes. " + CONTEXT, "spans": [[33, 42]], "answers": ["Anna Berg"]},
        {"answers": ("Berg",), "spans": ((np.int64(33), np.int64(37)),)},
        {"context": "A ferry crosses.", "answers": (), "spans": (), "impossible": True},
    ],
)
def test_a_variant_may_change_the_target(changes):
    (variant,) = run_transform(lambda example, rng: [copy.replace(example, **changes)])
    assert variant in {variant}  # Lists became tuples.
    assert json.dumps(variant.spans) == json.dumps(changes["spans"], default=int)


def test_a_span_may_differ_from_the_gold_answers_as_it_does_in_the_original():
    assert len(run_transform(append_random_number, [copy.replace(BRIDGE, answers=("anna berg",))])) == 1


@pytest.mark.parametrize("result", [None, BRIDGE])
def test_a_transform_must_return_an_iterable(result):
    with pytest.raises(InputError, match="yield each variant"):
        run_transform(lambda example, rng: result)


def test_an_exception_in_a_transform_names_the_example():
    with pytest.raises(ZeroDivisionError, match="in transform 'custom', on example 'bridge'"):
        run_transform(lambda example, rng: 1 / 0)


def test_registering_again_replaces_a_transform_unless_it_is_built_in():
    register_transform("custom")(lambda example, rng: [])
    assert register_transform("custom")(append_random_number) is append_random_number
    assert get_transform("custom") is append_random_number
    with pytest.raises(InputError, match="built-in"):
        register_transform("synonyms")
    with pytest.raises(InputError, match=r"write @register_transform\("):
        register_transform(append_random_number)


def test_an_unknown_name_is_refused_before_any_transform_runs():
    register_transform("custom")(lambda example, rng: pytest.fail("the transform ran"))
    with pytest.raises(InputError, match=r"'typo' is not registered.*backtranslation, custom, .*`plugin`"):
        augment([BRIDGE], VariantSettings(transform=["custom", "typo"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"synonyms": "contxtual"}, "choose from wordnet, contextual, nlpaug"),
        ({"transform": "x"}, "a list"),
        ({"hops": 1.5}, "of type int"),
        ({"seed": 2**64}, "`seed` is"),
    ],
)
def test_invalid_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        VariantSettings(**options)


def test_the_command_takes_a_plugin_and_column_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text(f"prompt,review,label\nWho built it?,{CONTEXT},Anna Berg\n")
    (tmp_path / "plugin.py").write_text(
        "import copy\n"
        "from reader.variants.registry import register_transform\n"
        "@register_transform('upper')\n"
        "def uppercase_question(example, rng):\n"
        "    yield copy.replace(example, question=example.question.upper())\n"
    )
    columns = ["--columns", "question=prompt", "context=review", "answer=label"]
    flags = ["--plugin", "plugin.py", "--transform", "upper", *columns]
    assert main(["augment", "data.csv", *flags, "--out", "out.json"]) == 0
    original, variant = load_examples("out.json")
    assert (variant.question, variant.original, variant.spans) == ("WHO BUILT IT?", original.id, ((28, 37),))


def test_no_transform_makes_no_variant_and_imports_no_large_library():
    program = (
        "import sys; import reader.commands.augment, reader.commands.cache;"
        "from reader.variants.augment import Example, VariantSettings, augment;"
        "examples = [Example('1', 'Who built it?', 'Anna', ('Anna',), ((0, 4),))];"
        "assert augment(examples, VariantSettings(synonyms='nlpaug')) == examples;"
        "assert not {'nltk', 'torch', 'transformers', 'ctranslate2', 'joblib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
