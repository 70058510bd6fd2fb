import copy
import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer, BertConfig, BertForQuestionAnswering

from embeddings.hub import WEIGHTS_FILE, download_snapshot, require_model_file
from reader import InputError, pipeline

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

WHO, WHEN = "Who designed the bridge?", "In what year was the bridge designed?"
BRIDGE = "The bridge was designed by Marta Lindqvist in 1931."
OTHER = "The bridge was designed by Tomas Berg in 1958."
FIRST, SECOND = {"question": WHO, "context": BRIDGE}, {"question": WHEN, "context": OTHER}
PARAGRAPHS = [
    " ".join(f"The {vehicle} of line {number} leaves platform {number + 3} at dawn." for number in range(14))
    for vehicle in ("tram", "bus", "ferry", "train")
]
FIVE_PARAGRAPHS = "\n\n".join([*PARAGRAPHS[:3], BRIDGE, PARAGRAPHS[3]])


@pytest.fixture(scope="module")
def qa(model_name):
    return pipeline("question-answering", model=model_name)


@pytest.fixture(scope="module")
def tokenizer(tiny_encoder):
    return AutoTokenizer.from_pretrained(tiny_encoder)


@pytest.fixture(scope="module")
def tiny_model(tiny_encoder):
    torch.manual_seed(0)
    return BertForQuestionAnswering(BertConfig.from_pretrained(tiny_encoder)).eval()


def save_checkpoint(model, directory, tiny_encoder):
    copy.deepcopy(model).save_pretrained(directory)
    shutil.copy(Path(tiny_encoder, "tokenizer.json"), directory)
    return directory


def test_one_question_gives_one_dict_in_every_form(qa):
    result = qa(question=WHO, context=BRIDGE)
    assert result == qa(WHO, BRIDGE) == qa(WHO, context=BRIDGE)
    assert result == qa({"question": WHO, "context": BRIDGE, "id": 7})
    assert 0 < result.pop("score") <= 1
    assert result == {"answer": "Marta Lindqvist", "start": 27, "end": 42}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (([WHO, WHEN], BRIDGE), ["Marta Lindqvist", "1931"]),
        ((WHO, [BRIDGE, OTHER]), ["Marta Lindqvist", "Tomas Berg"]),
        (([WHO, WHEN], [BRIDGE, OTHER]), ["Marta Lindqvist", "1958"]),
        (({"question": [WHO, WHEN], "context": [BRIDGE, OTHER]},), ["Marta Lindqvist", "1958"]),
        (([{"question": WHEN, "context": OTHER}],), ["1958"]),
        ((({"question": WHEN, "context": text} for text in (BRIDGE, OTHER)),), ["1931", "1958"]),
        (([],), []),
        ((FIRST, SECOND), ["Marta Lindqvist", "1958"]),
        ((FIRST, SECOND, FIRST), ["Marta Lindqvist", "1958", "Marta Lindqvist"]),
        (([{"question": [WHO, WHEN], "context": [BRIDGE, OTHER]}],), ["Marta Lindqvist", "1958"]),
        (([{"question": [WHO, WHEN], "context": BRIDGE}, SECOND],), ["Marta Lindqvist", "1931", "1958"]),
        ((np.array([WHO, WHEN]), BRIDGE), ["Marta Lindqvist", "1931"]),
    ],
)
def test_several_questions_give_a_list(qa, arguments, expected):
    assert [result["answer"] for result in qa(*arguments)] == expected


def test_top_k_gives_ranked_lists(qa):
    best, second = qa(question=WHO, context=BRIDGE, top_k=2)
    assert best == qa(WHO, BRIDGE)
    assert best["score"] >= second["score"]
    assert [len(ranked) for ranked in qa([WHO, WHEN], BRIDGE, top_k=2)] == [2, 2]


def test_no_answer_is_an_empty_span(qa):
    assert qa(WHO, " ") == {"answer": "", "score": 0, "start": 0, "end": 0}
    ranked = qa(WHO, BRIDGE, top_k=50, handle_impossible_answer=True)
    assert ranked[0]["answer"] == "Marta Lindqvist"
    assert [result["score"] for result in ranked if not result["answer"]] == [1 - ranked[0]["score"]]
    assert ranked == sorted(ranked, key=lambda result: -result["score"])


def test_the_model_may_come_first_and_options_become_defaults(model_name):
    qa = pipeline(model_name, topk=2, device=-1, torch_dtype=torch.float32, model_kwargs={}, token=None)
    context = f"{BRIDGE} {OTHER}"
    assert len(qa(WHO, context)) == len(qa(WHO, context, top_k=None)) == 2
    assert len(qa(WHO, context, top_k=3)) == len(qa(WHO, context, topk=3)) == 3
    assert (qa.reader.model.numerics.name, qa.reader.model.numerics.device.type) == ("fp32", "cpu")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((WHO,), "both a question and a context"),
        (({"question": WHO},), "both a question and a context"),
        (([WHO, WHEN], [BRIDGE]), "2 questions and 1 contexts"),
        ((None, BRIDGE), "must be a string"),
        ((WHO, FIRST), "must be a string, not dict"),
        ((FIRST, BRIDGE), "must be a string, not dict"),
        (([FIRST], [SECOND]), "must be a string, not dict"),
        (({"question": WHO, "context": FIRST},), "must be a string, not dict"),
        ((WHO, BRIDGE, OTHER), "both a question and a context"),
        ((), "both a question and a context"),
    ],
)
def test_invalid_arguments_are_refused_with_the_cause(qa, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        qa(*arguments)


def test_other_tasks_and_unknown_options_are_refused(model_name):
    with pytest.raises(ValueError, match="only task"):
        pipeline("summarization", model=model_name)
    with pytest.raises(TypeError, match="top_n"):
        pipeline(top_n=3)


def test_options_without_effect_are_accepted_with_a_warning(qa, tiny_model, tiny_encoder, tmp_path):
    with pytest.warns(UserWarning, match="ignores doc_stride, padding, truncation$") as caught:
        assert qa(WHO, BRIDGE, padding=True, truncation=True, doc_stride=64) == qa(WHO, BRIDGE)
    assert caught[0].filename == __file__
    directory = save_checkpoint(tiny_model, tmp_path, tiny_encoder)
    options = {"revision": "v1", "token": "secret", "torch_dtype": "auto", "model_kwargs": {"cache_dir": "x"}}
    with pytest.warns(UserWarning, match="ignores cache_dir, dtype, revision, token, tokenizer$"):
        pipeline("question-answering", directory, tokenizer=directory, **options)


def test_max_answer_len_limits_one_call_only(qa):
    assert len(qa(WHO, BRIDGE, max_answer_len=1)["answer"].split()) == 1
    assert qa(WHO, BRIDGE)["answer"] == qa(WHO, BRIDGE, max_answer_len=1000)["answer"] == "Marta Lindqvist"


@pytest.mark.parametrize("option", ["top_k", "max_answer_len"])
@pytest.mark.parametrize("value", [0, 1.5])
def test_invalid_count_is_refused(qa, option, value):
    with pytest.raises(InputError, match=f"`{option}` must be an integer"):
        qa(WHO, BRIDGE, **{option: value})


def test_unavailable_device_is_reported(tiny_model, tokenizer, monkeypatch):
    with pytest.raises(InputError, match="`device` is cuda:99"):
        pipeline(device="cuda:99")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.warns(UserWarning, match="running on the CPU"):
        pipeline(model=tiny_model, tokenizer=tokenizer, device=0)


def test_revision_and_token_select_the_snapshot(tiny_model, tiny_encoder, tokenizer, tmp_path, monkeypatch):
    repository = tmp_path / "models--owner--name"
    models = {"main": BertForQuestionAnswering(tiny_model.config), "v1": tiny_model}
    (repository / "refs").mkdir(parents=True)
    for (revision, model), commit in zip(models.items(), ("a" * 40, "b" * 40), strict=True):
        (repository / "refs" / revision).write_text(commit)
        save_checkpoint(model, repository / "snapshots" / commit, tiny_encoder)
    tokens, snapshot_download = [], huggingface_hub.snapshot_download

    def read_cached_snapshot(name, **options):
        tokens.append(options["token"])
        return snapshot_download(name, **options, cache_dir=tmp_path, local_files_only=True)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", read_cached_snapshot)
    expected = pipeline(model=tiny_model, tokenizer=tokenizer)(WHO, BRIDGE)
    assert pipeline(model="owner/name", revision="v1")(WHO, BRIDGE) == expected
    assert pipeline(model="owner/name", token="secret")(WHO, BRIDGE) != expected
    assert tokens == [None, "secret"]
    with pytest.raises(OSError, match="cannot download the files of 'owner/name'"):
        pipeline(model="owner/name", revision="v2")


def test_snapshot_of_a_hub_revision_holds_the_weights():
    name = "deepset/tinyroberta-squad2"
    directory = download_snapshot(name, "main", None)
    assert (directory / WEIGHTS_FILE).samefile(require_model_file(name, WEIGHTS_FILE))


def test_loaded_model_and_tokenizer_are_unchanged(tiny_model, tiny_encoder):
    model, tokenizer = copy.deepcopy(tiny_model).double().train(), AutoTokenizer.from_pretrained(tiny_encoder)
    tokenizer.backend_tokenizer.enable_truncation(5)

    def get_state():
        parameters = {name: (value.dtype, value.requires_grad) for name, value in model.named_parameters()}
        return repr(model), model.training, parameters, tokenizer.backend_tokenizer.to_str()

    expected_state = get_state()
    result = pipeline("question-answering", model=model, tokenizer=tokenizer)(WHO, BRIDGE)
    assert get_state() == expected_state
    assert result["answer"] == BRIDGE[result["start"] : result["end"]] != ""
    assert result == pipeline(model=tiny_model, tokenizer=tiny_encoder)(WHO, BRIDGE)


def test_unusable_loaded_model_is_refused(tiny_model, tokenizer):
    with pytest.raises(InputError, match="`model` is a BertModel"):
        pipeline(model=AutoModel.from_config(tiny_model.config), tokenizer=tokenizer)
    with pytest.raises(InputError, match="`tokenizer` is NoneType"):
        pipeline(model=tiny_model)


def test_windows_fit_a_model_with_few_positions(tiny_encoder, tokenizer):
    model = BertForQuestionAnswering(BertConfig.from_pretrained(tiny_encoder, max_position_embeddings=30))
    qa = pipeline(model=model, tokenizer=tokenizer)
    assert qa(WHO, PARAGRAPHS[0])["answer"]
    assert qa(WHO, " ") == {"answer": "", "score": 0, "start": 0, "end": 0}
    with pytest.raises(InputError, match="the question fills all 24 tokens"):
        qa(WHO * 5, BRIDGE)
    with pytest.raises(InputError, match="the question is blank"):
        qa(" ", BRIDGE)


@pytest.mark.parametrize("context", [BRIDGE, FIVE_PARAGRAPHS], ids=["one paragraph", "five paragraphs"])
def test_null_score_is_the_minimum_over_the_tokenizers_own_windows(tiny_model, tokenizer, context):
    encodings = tokenizer(
        WHO, context, truncation="only_second", max_length=384, stride=128, return_overflowing_tokens=True
    ).encodings
    null_scores = []
    for encoding in encodings:
        output = tiny_model(torch.tensor([encoding.ids]), token_type_ids=torch.tensor([encoding.type_ids]))
        positions = [0, *(index for index, sequence in enumerate(encoding.sequence_ids) if sequence == 1)]
        logits = torch.cat([output.start_logits, output.end_logits])[:, positions]
        null_scores.append(logits.softmax(1)[:, 0].prod().item())
    qa = pipeline(model=tiny_model, tokenizer=tokenizer, numerics="fp32")
    results = qa(WHO, context, top_k=1000, max_answer_len=1, handle_impossible_answer=True)
    (null_score,) = (result["score"] for result in results if not result["answer"])
    assert null_score == pytest.approx(min(null_scores), rel=1e-3)
    assert not any(" " in result["answer"] for result in results)


def test_squad2_model_gives_the_results_of_transformers_4_57():
    qa = pipeline(model="deepset/tinyroberta-squad2", numerics="fp32", handle_impossible_answer=True)
    unanswerable = "Who painted the tunnel?"
    results = qa([WHO, unanswerable] * 2, [BRIDGE, BRIDGE, FIVE_PARAGRAPHS, FIVE_PARAGRAPHS])
    assert [result["answer"] for result in results] == ["Marta Lindqvist", "", "Marta Lindqvist", ""]
    assert [result["score"] for result in results[:2]] == pytest.approx([0.9848, 0.9997], abs=1e-3)
