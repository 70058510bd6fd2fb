import subprocess
from pathlib import Path

import pytest

from embeddings.errors import InputError
from reader.experiments.deviations import list_config_deviations
from reader.experiments.options import StageOptions
from reader.experiments.plan import parse_plan
from reader.experiments.records import RunRecord
from reader.experiments.runs import Run
from reader.experiments.stages import Stage

ROOT = Path(__file__).parents[2]


@pytest.fixture
def load_stages(read_script_plan):
    def create_stages(name, first_stage=None, **given):
        return StageOptions(parse_plan(read_script_plan(name).encode(), name), given, first_stage or {})

    return create_stages


def list_configs(stages):
    return [stages.resolve_last_stage(row, 0)[1] for row in stages.plan.rows]


@pytest.mark.parametrize(
    ("name", "row_count"),
    [("table1", 6), ("table2", 3), ("table3", 10), ("synonym_study", 4), ("architecture", 4)],
)
def test_no_flag_makes_two_rows_equal(load_stages, name, row_count):
    given = {"syn_prob": 0.3, "synonyms": "wordnet", "embedding": "distilbert", "alignment": "none"}
    configs = list_configs(load_stages(name, **given, layer=(4,), limit=100))
    assert len(set(configs)) == row_count
    assert {config.limit for config in configs} == {100}


def test_tables_share_their_common_rows(load_stages):
    table1, table2, table3 = (set(list_configs(load_stages(f"table{n}", glove="vectors.txt"))) for n in "123")
    assert table2 < table3
    assert len(table1 & table3) == 2


def test_flag_reaches_only_the_rows_that_it_can_affect(load_stages):
    stages = load_stages("table2", glove="vectors.txt", layer=(3,), freeze_embeddings=True, depth=2)
    assert [(c.glove, c.model.layer, c.freeze_embeddings, c.model.depth) for c in list_configs(stages)] == [
        (None, (), True, 1),
        ("vectors.txt", (), True, 1),
        (None, (3,), False, 1),
    ]


def test_inapplicable_flag_that_defines_a_row_is_refused():
    plan = parse_plan(b'rows = [{ label = "a", flags = "--embedding random --layer 3" }]', "mine.toml")
    with pytest.raises(InputError, match="`layer` needs"):
        list_configs(StageOptions(plan, {}, {}))


def test_translator_changes_only_the_rows_that_translate(load_stages):
    planned = list_configs(load_stages("robustqa"))
    stand_in = list_configs(load_stages("robustqa", translator="google/flan-t5-base", pivots=("fr", "de")))
    assert stand_in[:2] == planned[:2]
    assert [config.variants.pivots for config in stand_in[5:8]] == [("fr", "de"), ("far",), ("fr", "de")]
    assert {config.keep for config in planned} == {"last"}


def test_robustqa_labels_its_translator_and_filter(load_stages):
    stages = load_stages("robustqa", architecture="transformer")
    record = RunRecord(name="", identity=None, first_stage=None, result={}, scores={})
    labels = []
    for row in stages.plan.rows[1:3]:
        options, config = stages.resolve_last_stage(row, 0)
        stage = Stage(options=options, config=config, identity=None, directory=None, job=None, record=record)
        labels.append(list_config_deviations(Run(row, 0, last=stage), stages))
    assert labels[0] == []
    translator, quality_filter = labels[1]
    assert translator == "stand-in: --translator opus-mt in place of Google-Translate"
    assert "quality filter" in quality_filter


def test_first_stages_differ_only_for_experiments_8_and_9(load_stages):
    given = {"architecture": "transformer", "epochs": 7, "train": ("mine",), "backtranslate": 2}
    stages = load_stages("robustqa", {"epochs": 1}, **given)
    *shared, reinitialized, extended = (stages.resolve_first_stage(row, 0)[0] for row in stages.plan.rows)
    assert all(options == shared[0] for options in shared)
    assert (shared[0]["train"], shared[0]["epochs"]) == (("robustqa-in-train",), 1)
    assert "backtranslate" not in shared[0]
    assert (reinitialized, extended) == (shared[0] | {"reinit_layers": 1}, shared[0] | {"epochs": 2})
    assert "reinit_layers" not in stages.merge_last_stage(stages.plan.get_row(8))


def test_ready_first_stage_defers_reinitialization_to_the_second(load_stages):
    stages = load_stages("robustqa", init="ready")
    assert stages.merge_last_stage(stages.plan.get_row(8))["reinit_layers"] == 1


def test_grid_alone_compares_each_combination_with_the_first():
    plan = parse_plan(b"[grid]\nlayer = [3, [3, 4]]\nmatch_features = [true, false]", "mine.toml")
    assert [(row.label, row.flags, row.against) for row in plan.rows] == [
        ("layer 3, match_features true", {"layer": (3,), "match_features": True}, None),
        ("layer 3, match_features false", {"layer": (3,), "match_features": False}, 1),
        ("layer 3 4, match_features true", {"layer": (3, 4), "match_features": True}, 1),
        ("layer 3 4, match_features false", {"layer": (3, 4), "match_features": False}, 1),
    ]


@pytest.mark.parametrize(("platform", "expected"), [("win32", r"models\mine#1"), ("linux", "modelsmine#1")])
def test_backslash_in_flags_is_literal_on_windows(monkeypatch, platform, expected):
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", platform)
        plan = parse_plan(rb"defaults = '--embedding models\mine#1'" + b"\ngrid.hidden = [8]", "mine.toml")
    assert plan.defaults["embedding"] == expected


def test_empty_list_in_a_grid_overrides_the_defaults():
    plan = parse_plan(b'defaults = "--embedding distilbert --layer 3"\ngrid.layer = [[], [4]]', "mine.toml")
    assert [config.model.layer for config in list_configs(StageOptions(plan, {}, {}))] == [(), (4,)]


def test_manuals_plan_repeats_each_row_and_its_control():
    text = (ROOT / "docs/experiments.md").read_text(encoding="utf-8").split("```toml\n")[1].split("```")[0]
    plan = parse_plan(text.encode(), "the manual")
    assert [(row.number, row.against) for row in plan.rows] == [(1, None), (2, 1), (3, 1), (4, 2)]
    assert len(set(list_configs(StageOptions(plan, {}, {})))) == 4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('rows = [{ label = "a", flag = "" }]', "unknown key 'flag'"),
        ('rows = [{ label = "a", flags = "--epoch 1" }]', "--epoch"),
        ('rows = [{ label = "a", flags = "--seed 1" }]', "the plan's seeds"),
        ('rows = [{ label = "a", flags = "--train \'a" }]', "no closing quotation"),
        ('rows = [{ label = "a", against = 2 }]', "no row 2"),
        ('rows = [{ label = "a", against = "b" }]', "against has the value 'b'; give one of type int$"),
        ('rows = [{ label = "a" }]\nseeds = [true]', "seeds has the value True"),
        ('rows = [{ label = "a", paper = [1] }]', "exact match, F1"),
        ('rows = [{ flags = "" }]', "no label"),
        ('rows = [{ label = "a", second_stage = false }]', "give the plan a first_stage"),
        ('rows = [{ label = "a" }]\nplugins = "mine.py"', "type list"),
        ('rows = [{ label = "a" }]\nseeds = []', "no seeds"),
        ('rows = [{ label = "a", flags = "--hidden 8" }]\ngrid.hidden = [16]', "both the grid and row 1"),
        ('rows = [{ label = "a", against = 2 }]\ngrid.hidden = [8, 16]', "no row 2; choose from 1 to 1"),
        ("grid.hidden = [[]]", "gives hidden an empty list"),
        ("grid.hidden = 16", "type list"),
        ("grid.hiden = [16]", "--hiden"),
        ("rows = [", "Invalid"),
        ("", "no rows"),
    ],
)
def test_invalid_plan_is_refused(text, cause):
    with pytest.raises(InputError, match=f"mine.toml is not a valid plan: .*{cause}"):
        parse_plan(text.encode(), "mine.toml")


def test_script_help_names_its_table_and_lists_the_flags():
    output = subprocess.check_output([ROOT / "scripts/table3.sh", "--help"], text=True)
    assert output.startswith("Deng and Shrestha, Table 3")
    assert "--no-train" in output and "--syn-prob" in output
