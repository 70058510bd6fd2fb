import shutil

import numpy as np
import pytest
import torch
import transformers

from embeddings.base import EmbeddingSpec
from embeddings.contextual import ContextualEmbedding
from embeddings.errors import InputError
from embeddings.hub import DISTILBERT, require_model_file
from embeddings.numerics import Numerics, select_numerics
from reader import Reader

SEQUENCES = [np.array([101, *range(2000, 2000 + length), 102], dtype=np.int32) for length in (1, 9, 9, 40, 5)]
TINYROBERTA = "deepset/tinyroberta-squad2"
BERT_SIZES = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 64}
TINY_MODELS = {
    "electra": ("AutoModel", DISTILBERT, BERT_SIZES),
    "deberta-v2": (
        "AutoModel",
        DISTILBERT,
        BERT_SIZES | {"vocab_size": 30522, "relative_attention": True, "pos_att_type": ["p2c", "c2p"]},
    ),
    "deberta": ("AutoModel", DISTILBERT, BERT_SIZES),
    "gpt2": ("AutoModel", "distilbert/distilgpt2", {"n_embd": 16, "n_layer": 3, "n_head": 2}),
    "t5": (
        "AutoModel",
        "google-t5/t5-small",
        {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 3, "num_heads": 2},
    ),
}


def load_embedding(source, *layers, numerics="fp32"):
    return ContextualEmbedding(
        source, EmbeddingSpec(numerics=select_numerics(numerics, "cpu"), layers=layers)
    )


@pytest.fixture
def source(request, tmp_path, tiny_encoder):
    if request.param not in TINY_MODELS:
        return tiny_encoder if request.param == "bert" else request.param
    auto_class, tokenizer_source, sizes = TINY_MODELS[request.param]
    config = transformers.AutoConfig.for_model(request.param, **sizes)
    getattr(transformers, auto_class).from_config(config).save_pretrained(tmp_path)
    shutil.copy(require_model_file(tokenizer_source, "tokenizer.json"), tmp_path)
    return str(tmp_path)


@pytest.mark.parametrize(
    ("source", "layers"),
    [
        (DISTILBERT, [4]),
        (TINYROBERTA, [1]),
        ("bert", [0]),
        ("bert", [0, 2]),
        ("electra", [0]),
        ("electra", [1, 2]),
        ("deberta-v2", [2]),
        ("gpt2", [1, 3]),
        ("t5", [1, 3]),
    ],
    indirect=["source"],
    ids=str,
)
def test_layers_equal_those_of_transformers(source, layers):
    model = transformers.AutoModel.from_pretrained(source, dtype=torch.float32)
    model = model.encoder if model.config.is_encoder_decoder else model
    with torch.no_grad():
        outputs = [model(torch.from_numpy(ids)[None].long(), output_hidden_states=True) for ids in SEQUENCES]
        actual = load_embedding(source, *layers).encoder(SEQUENCES)
    expected = [torch.cat([output.hidden_states[layer][0] for layer in layers], -1) for output in outputs]
    torch.testing.assert_close(actual, torch.cat(expected), atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("source", ["gpt2", "t5"], indirect=True)
def test_model_without_cls_token_trains_and_answers(source, train):
    assert train("--embedding", source, "--limit", 5, "--hidden", 8, out=".run") == 0


@pytest.mark.parametrize("source", [DISTILBERT, "deberta-v2"], indirect=True)
@pytest.mark.parametrize("numerics", ["bf16", "int8"])
def test_narrow_numerics_stay_close_to_fp32(source, numerics, monkeypatch):
    if (
        numerics == "bf16" and not torch.cpu._is_avx512_bf16_supported()
    ):  # torch's generic kernels emulate it.
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
        monkeypatch.setattr(torch.cpu, "_is_avx2_supported", lambda: False)
    elif numerics == "int8" and not torch.cpu._is_avx2_supported():
        pytest.skip("int8 needs AVX2")
    with torch.no_grad():
        exact, narrow = (
            load_embedding(source, 2, numerics=name).encoder(SEQUENCES) for name in ("fp32", numerics)
        )
    assert not torch.equal(exact, narrow.float())
    assert torch.cosine_similarity(exact, narrow.float()).min() > 0.98


@pytest.mark.skipif(not torch.cpu._is_avx2_supported(), reason="int8 needs AVX2")
def test_outlier_columns_of_roberta_do_not_dominate_int8_error():
    exact, narrow = (
        load_embedding(TINYROBERTA, 3, numerics=name)._encode_probe() for name in ("fp32", "int8")
    )
    assert ((narrow - exact) / exact.std(0)).square().mean().sqrt() < 0.09


@pytest.mark.parametrize("numerics", ["fp32", "auto"])
def test_pairs_in_several_batches_equal_each_pair_alone(tiny_encoder, numerics):
    encoder, random = load_embedding(tiny_encoder, 1, numerics=numerics).encoder, np.random.default_rng(0)
    sequences = [random.integers(1000, 2000, length, np.int32) for length in random.integers(3, 120, 30)]
    starts = [int(random.integers(1, len(ids))) for ids in sequences]
    alone = torch.cat([encoder([ids], [start]) for ids, start in zip(sequences, starts, strict=True)])
    tolerance = 1e-4 if encoder.numerics.dtype == torch.float32 else 0.02
    assert (encoder(sequences, starts) - alone).norm() < tolerance * alone.norm()


@pytest.mark.skipif(not torch.cpu._is_avx2_supported(), reason="int8 needs AVX2")
@pytest.mark.parametrize("value", [0.0, -3.0, 1000.0])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_int8_linear_reproduces_a_constant_row(value, dtype):
    weight, bias, rows = torch.eye(8), torch.arange(8, dtype=dtype), torch.full((1, 8), value, dtype=dtype)
    linear = Numerics("int8", torch.device("cpu"), dtype).create_frozen_linear(weight, bias)
    torch.testing.assert_close(linear(rows), rows + bias)


@pytest.mark.parametrize("variable", ["ONEDNN_MAX_CPU_ISA=AVX2", "ATEN_CPU_CAPABILITY=avx2"])
def test_auto_avoids_bf16_on_a_processor_capped_to_avx2(monkeypatch, variable):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    monkeypatch.setenv(*variable.split("="))
    assert select_numerics("auto", "cpu").dtype == torch.float32


@pytest.mark.parametrize("source", ["deberta", "deberta-v2"], indirect=True)
@pytest.mark.parametrize("architecture", ["bilstm", "transformer"])
def test_deberta_trains_and_answers_in_bf16(source, architecture, train, tmp_path, enable_bf16):
    enable_bf16()
    (tmp_path / "one.csv").write_text("question,context,answer\nWhen?,At noon.,noon\n")
    flags = ("--architecture", architecture, "--numerics", "bf16", "--device", "cpu", "--limit", 1)
    assert train("--embedding", source, *flags, "--dev", tmp_path / "one.csv", out=".run") == 0
    assert Reader.load(tmp_path / ".run", "bf16", "cpu").answer("When?", "noon")[0].text == "noon"


def test_scalar_mix_weights_the_layers_and_is_trainable(tiny_encoder):
    embedding = load_embedding(tiny_encoder, 1, 2)
    embedding.layer_logits.data = torch.tensor([3.0, 1.0]).log()
    features = torch.from_numpy(embedding.compute_features(SEQUENCES[:1], None)[0])
    mixed = embedding.embed_tokens(None, features)
    first, second = (features / 24).chunk(2, -1)
    torch.testing.assert_close(mixed, 0.75 * first + 0.25 * second)
    assert mixed.requires_grad


def test_layer_past_the_top_names_both_numbers(tiny_encoder):
    with pytest.raises(InputError, match=r"`layer` 3 exceeds the 2 layers"):
        load_embedding(tiny_encoder, 3)
