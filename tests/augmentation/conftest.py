"""Tiny translators of each family, overfitted on a few sentences."""

import io
import json

import pytest

BRIDGE = "The old bridge was built by Anna Berg."
FERRY = "A ferry still crosses the river."
FRENCH = {BRIDGE: "Anna Berg a construit le vieux pont.", FERRY: "Un bac traverse encore le fleuve."}
GERMAN = {BRIDGE: "Anna Berg baute den alten Steg.", FERRY: "Ein Boot quert noch den Fluss."}
ENGLISH = {
    FRENCH[BRIDGE]: ["Anna Berg built the old bridge.", "It was Anna Berg who made the bridge."],
    FRENCH[FERRY]: ["A boat still crosses the river."],
    GERMAN[BRIDGE]: ["Anna Berg made the old footbridge."],
    GERMAN[FERRY]: ["A boat still crosses the stream."],
}
PIVOTS = {"fr": ("French", FRENCH), "de": ("German", GERMAN)}
SIZES = {
    "d_model": 48,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 96,
    "decoder_ffn_dim": 96,
    "max_position_embeddings": 512,
    "dropout": 0.0,
    "encoder_layerdrop": 0.0,
    "decoder_layerdrop": 0.0,
    "scale_embedding": True,
}


def list_pairs(pivot):
    """Source and target texts: into the pivot, and back."""
    forward_pairs = list(PIVOTS[pivot][1].items())
    return forward_pairs, [(foreign, english) for _, foreign in forward_pairs for english in ENGLISH[foreign]]


def write_sentencepiece_model(directory, add_special_tokens):
    """A SentencePiece model, and a vocabulary with the special tokens first. Returns both paths."""
    import sentencepiece

    texts = [
        text
        for pivot in PIVOTS
        for direction_pairs in list_pairs(pivot)
        for pair in direction_pairs
        for text in pair
    ]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*texts, "translate English to French: German:"] * 5),
        model_writer=model,
        model_type="bpe",
        vocab_size=200,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "pieces.spm").write_bytes(model.getvalue())
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    tokens = add_special_tokens([pieces.id_to_piece(index) for index in range(3, len(pieces))])
    (directory / "pieces.json").write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    return str(directory / "pieces.spm"), str(directory / "pieces.json")


def train_translator(build_model, tokenizer, rows, directory):
    """Train a new model on tokenized pairs until it memorizes them, and save it."""
    import torch
    from torch.nn.utils.rnn import pad_sequence

    def pad_column(name, padding):
        return pad_sequence([torch.tensor(row[name]) for row in rows], True, padding)

    ids, labels = pad_column("input_ids", tokenizer.pad_token_id), pad_column("labels", -100)
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = build_model()
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    for _ in range(120):
        optimizer.zero_grad()
        model(input_ids=ids, attention_mask=ids != tokenizer.pad_token_id, labels=labels).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    torch.set_num_threads(thread_count)
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return str(directory)


@pytest.fixture(scope="session")
def tiny_opus_mt(tmp_path_factory):
    """A directory of two Marian models, for French alone."""
    from transformers import MarianConfig, MarianMTModel, MarianTokenizer

    directory = tmp_path_factory.mktemp("opus")
    pieces, vocabulary = write_sentencepiece_model(
        directory, lambda tokens: ["</s>", "<unk>", *tokens, "<pad>"]
    )
    tokenizer = MarianTokenizer(pieces, pieces, vocabulary)
    padding = tokenizer.pad_token_id
    ids = {"pad_token_id": padding, "decoder_start_token_id": padding, "eos_token_id": 0}
    config = MarianConfig(vocab_size=len(tokenizer), **ids, **SIZES)

    def build_model():
        # Marian starts decoding from a zero vector, which is what the converter assumes.
        model = MarianMTModel(config)
        model.get_input_embeddings().weight.register_hook(
            lambda gradient: gradient.index_fill(0, gradient.new_tensor([padding]).long(), 0)
        )
        return model

    for name, direction_pairs in zip(("en-fr", "fr-en"), list_pairs("fr"), strict=True):
        rows = [tokenizer(source, text_target=target) for source, target in direction_pairs]
        train_translator(build_model, tokenizer, rows, directory / f"opus-mt-{name}")
    return str(directory)


@pytest.fixture(scope="session")
def tiny_m2m100(tmp_path_factory):
    from transformers import M2M100Config, M2M100ForConditionalGeneration, M2M100Tokenizer

    directory = tmp_path_factory.mktemp("m2m100")
    pieces, vocabulary = write_sentencepiece_model(
        directory, lambda tokens: ["<s>", "<pad>", "</s>", "<unk>", *tokens]
    )
    # The published checkpoints list their languages as special tokens.
    codes = list(M2M100Tokenizer(vocabulary, pieces).lang_token_to_id)
    tokenizer = M2M100Tokenizer(vocabulary, pieces, additional_special_tokens=codes)
    rows = []
    for pivot in PIVOTS:
        for languages, direction_pairs in zip((("en", pivot), (pivot, "en")), list_pairs(pivot), strict=True):
            tokenizer.src_lang, tokenizer.tgt_lang = languages
            rows += [tokenizer(source, text_target=target) for source, target in direction_pairs]
    size = max(tokenizer.lang_token_to_id.values()) + 1 + tokenizer.num_madeup_words
    config = M2M100Config(vocab_size=size, **SIZES)
    return train_translator(lambda: M2M100ForConditionalGeneration(config), tokenizer, rows, directory)


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory):
    from transformers import T5Config, T5ForConditionalGeneration, T5Tokenizer

    directory = tmp_path_factory.mktemp("t5")
    texts = [
        (f"translate {prompt}: {source}", target)
        for pivot, (language, _) in PIVOTS.items()
        for prompt, direction_pairs in zip(
            (f"English to {language}", f"{language} to English"), list_pairs(pivot), strict=True
        )
        for source, target in direction_pairs
    ]
    words = sorted({f"▁{word}" for pair in texts for text in pair for word in text.split()})
    tokens = ["<pad>", "</s>", "<unk>", *words]
    tokenizer = T5Tokenizer(vocab=[(token, 0.0) for token in tokens], extra_ids=0)
    rows = [tokenizer(source, text_target=target) for source, target in texts]
    sizes = {"d_model": 48, "d_kv": 12, "d_ff": 96, "num_layers": 1, "num_heads": 4}
    config = T5Config(vocab_size=len(tokens), dropout_rate=0.0, decoder_start_token_id=0, **sizes)
    return train_translator(lambda: T5ForConditionalGeneration(config), tokenizer, rows, directory)


@pytest.fixture(scope="session")
def expected_paraphrases():
    """The possible round-trip results of each training sentence and pivot."""
    return {
        (sentence, pivot): set(ENGLISH[foreign])
        for pivot, (_, translations) in PIVOTS.items()
        for sentence, foreign in translations.items()
    }


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("READER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
