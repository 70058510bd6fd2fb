from copy import deepcopy
from functools import partial

import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from embeddings.contextual import ContextualEmbedding
from embeddings.encoders.auto import optimize_linear_layers
from embeddings.numerics import select_numerics
from reader.data.schema import Example
from reader.inference.predictor import Predictor
from reader.models.batches import Pair, collate_pairs, collect_windows
from reader.models.factory import create_model
from reader.models.layers import BilinearSpanHead, BiLSTM
from reader.models.serialization import load_model
from reader.models.transformer import TransformerReader
from reader.training.presets import resolve_config
from reader.training.validation import create_requests

HUB_QA = "distilbert/distilbert-base-uncased-distilled-squad"
FP32 = select_numerics("fp32", torch.device("cpu"))
SHORT = Example("short", "When does it open?", "The depot opens at noon.")
LONG = Example(
    "long", "Which of the many lines of the old tram network closed first?", "The red line closed. " * 20
)


def compute_first_logits(model, examples):
    pairs = [
        Pair(question, windows[0]) for question, windows, *_ in create_requests(Predictor(model), examples)
    ]
    ((batch_pairs, _, logits),) = Predictor(model).compute_logits(pairs)
    return logits[batch_pairs.index(pairs[0]), :, : len(pairs[0].passage)], logits[
        batch_pairs.index(pairs[0])
    ]


def test_bilstm_equals_a_packed_one_in_values_and_gradients():
    torch.manual_seed(0)
    ours, packed = BiLSTM(6, 5), torch.nn.LSTM(6, 5, batch_first=True, bidirectional=True)
    backwards = {f"{name}_reverse": value for name, value in ours.backwards.state_dict().items()}
    packed.load_state_dict(ours.forwards.state_dict() | backwards)
    inputs, lengths = torch.randn(3, 7, 6, requires_grad=True), torch.tensor([4, 7, 1])
    mask = torch.arange(7) < lengths[:, None]
    expected = pad_packed_sequence(packed(pack_padded_sequence(inputs, lengths, True, False))[0], True)[0][
        mask
    ]
    actual = ours(inputs, mask)[mask]
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(out.square().sum(), inputs) for out in (actual, expected))
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"depth": 2},
        {"recipe": "paper"},
        {"embedding": "random"},
        {"architecture": "transformer"},
        {"layer": (0, 2), "question_pooling": "mean"},
        {"alignment": "none"},
        {"match_features": False},
        {"recipe": "paper", "alignment": "none"},
    ],
    ids=str,
)
def test_padding_and_neighbours_do_not_change_logits(tiny_encoder, options):
    config = resolve_config(**{"embedding": tiny_encoder} | options).model
    model = create_model(config, FP32, texts=[SHORT.context])
    alone, _ = compute_first_logits(model, [SHORT])
    batched, padded = compute_first_logits(model, [SHORT, LONG])
    torch.testing.assert_close(batched, alone, atol=1e-3, rtol=1e-3)
    assert padded.softmax(1)[:, alone.shape[1] :].sum() == 0


def create_paper_model_and_batch(**options):
    config = resolve_config(recipe="paper", hidden=16, **options).model
    model = create_model(config, FP32, texts=[SHORT.context, LONG.context, LONG.question])
    examples = [SHORT, LONG, Example("second", "What opens at noon?", SHORT.context)]
    pairs = [
        Pair(question, windows[0]) for question, windows, *_ in create_requests(Predictor(model), examples)
    ]
    return model, collate_pairs(pairs, model.get_features(collect_windows(pairs), None), FP32.device)


@pytest.mark.parametrize("options", [{"layer": 0}, {"embedding": "random"}], ids=["frozen", "trainable"])
def test_paper_recipe_trains_the_network_that_it_answers_with(options):
    """Both embeddings are wide enough for training to take the factored path, which answering does not."""
    model, batch = create_paper_model_and_batch(**options)
    weights = [weight for weight in model.network.parameters() if weight.requires_grad]

    def compute_gradients(training):
        logits = model.network.train(training)(batch)
        return logits, torch.autograd.grad(logits.log_softmax(2)[:, :, 2].sum(), weights)

    factored, plain = compute_gradients(True), compute_gradients(False)
    assert not torch.equal(factored[0], plain[0])
    torch.testing.assert_close(factored, plain, atol=1e-4, rtol=1e-3)


def test_factored_path_in_bf16_stays_close_to_fp32(enable_bf16):
    enable_bf16()
    model, batch = create_paper_model_and_batch(layer=0)
    expected = model.network.train()(batch).log_softmax(2)
    with select_numerics("bf16", FP32.device).enable_autocast():
        actual = model.network(batch).log_softmax(2)
    torch.testing.assert_close(actual, expected, atol=0.05, rtol=0.01)
    (gradient,) = torch.autograd.grad(actual[:, :, 2].sum(), model.network.alignment.keys.weight)
    assert gradient.isfinite().all()
    assert gradient.any()


def test_hub_model_gives_transformers_own_logits():
    ours, _ = compute_first_logits(load_model(HUB_QA, FP32), [SHORT, LONG])
    inputs = AutoTokenizer.from_pretrained(HUB_QA)(SHORT.question, SHORT.context, return_tensors="pt")
    with torch.no_grad():
        output = AutoModelForQuestionAnswering.from_pretrained(HUB_QA)(inputs.input_ids)
    theirs = torch.cat([output.start_logits, output.end_logits])
    expected = torch.cat([theirs[:, :1], theirs[:, 1 - ours.shape[1] :]], 1)
    torch.testing.assert_close(ours, expected, atol=1e-3, rtol=1e-3)


def test_reinitialising_changes_only_the_top_layer(tiny_encoder):
    network = TransformerReader.load_pretrained(tiny_encoder)
    before = deepcopy(network.model.bert.state_dict())
    network.reinitialize_top_layers(1)
    after = network.model.bert.state_dict()
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert changed
    assert all(name.startswith("encoder.layer.1.") for name in changed)


@pytest.mark.parametrize("name", ["fp32", "bf16", "int8"])
def test_frozen_transformer_gives_transformers_own_logits(tiny_encoder, name, enable_bf16):
    if name == "bf16":
        enable_bf16()
    elif name == "int8" and not torch.cpu._is_avx2_supported():
        pytest.skip("int8 needs AVX2")
    numerics = select_numerics(name, "cpu")
    torch.manual_seed(0)
    network = TransformerReader.load_pretrained(tiny_encoder).eval().requires_grad_(False)
    ids = torch.randint(1000, 2000, (3, 24))
    expected = network.model(ids).start_logits
    optimize_linear_layers(network.model.base_model, numerics)
    with numerics.enable_autocast():
        found = network.model(ids).start_logits.float()
    assert (found - expected).norm() < (1e-4 if name == "fp32" else 0.1) * expected.norm()


@pytest.mark.parametrize(
    ("options", "depends_on_question"),
    [
        ({"alignment": "none"}, True),
        ({"match_features": False}, True),
        ({"alignment": "none", "match_features": False}, False),
    ],
    ids=str,
)
def test_ablations_remove_the_question_from_the_passage_input(options, depends_on_question):
    model = create_model(
        resolve_config(embedding="random", hidden=8, **options).model, FP32, texts=[SHORT.context]
    )
    inputs = []
    model.network.passage_lstms[0].register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0]))
    compute_first_logits(model, [SHORT, Example("other", "What opens at noon?", SHORT.context)])
    assert torch.allclose(inputs[0][0], inputs[0][1]) != depends_on_question


def test_mean_pooling_averages_the_unpadded_tokens():
    head, question = BilinearSpanHead(4, pooling_heads=0), torch.randn(1, 3, 4)
    queries = head.compute_queries(question, torch.tensor([[True, True, False]]))
    torch.testing.assert_close(queries[:, 0], head.start(question[:, :2].mean(1)))


@pytest.mark.skipif(not torch.cpu._is_avx2_supported(), reason="int8 needs AVX2")
@pytest.mark.parametrize(
    ("features", "name", "expected"),
    [
        ("", "auto", ["int8", "fp32"]),
        ("", "int8", ["int8", "int8"]),
        ("vnni", "auto", ["int8", "int8"]),
        ("vnni avx512_bf16", "auto", ["int8", "bf16"]),
        ("vnni avx512_bf16 amx_tile", "auto", ["bf16", "bf16"]),
    ],
)
def test_numerics_of_a_bilstm_and_a_transformer(tiny_encoder, monkeypatch, features, name, expected):
    for feature in ("vnni", "avx512_bf16", "amx_tile"):
        monkeypatch.setattr(
            torch.cpu, f"_is_{feature}_supported", partial(features.split().__contains__, feature)
        )
    for variable in ("ONEDNN_MAX_CPU_ISA", "ATEN_CPU_CAPABILITY"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(ContextualEmbedding, "fit_statistics", lambda _: None)  # It would run the kernels.
    configs = [
        resolve_config(embedding=tiny_encoder, architecture=kind).model for kind in ("bilstm", "transformer")
    ]
    assert [
        create_model(config, select_numerics(name, "cpu")).numerics.name for config in configs
    ] == expected
