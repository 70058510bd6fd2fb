import pytest
from hypothesis import given
from hypothesis import strategies as st

from embeddings.hub import DISTILBERT
from embeddings.tokenization import ENDS_WORD, STARTS_WORD, SubwordTokenizer, WordTokenizer
from embeddings.words import find_word_spans
from reader.models.windows import WindowSplitter

EDGE_CASES = [
    "İstanbul",
    "cafe\u0301",
    "東京",
    "🚲",
    "👩‍👩‍👧",
    "co\u00adoperate",
    "\u00a0",
    "\r\n",
    " ",
    "3.5%",
    "U.S.",
    "[SEP]",
    "\ud83d",
]
texts = st.lists(st.sampled_from(EDGE_CASES) | st.text(max_size=6), max_size=30).map("".join)


@pytest.fixture(scope="module", params=["words", DISTILBERT, "distilbert/distilgpt2"])
def tokenizer(request):
    if request.param == "words":
        return WordTokenizer.fit_vocabulary(["the shelf is deep"], 100)
    return SubwordTokenizer.load_pretrained(request.param)


@pytest.mark.parametrize(
    "text",
    [
        "The|U.S.|grew|3.5%|,|to|1,000|.",
        "O'Brien|'s|AT&T|opens|9:30",
        "40cm|cafe\u0301|co\u00adoperate|İstanbul",
        "東|京|👩‍👩‍👧|1990|–|95",
    ],
)
def test_words_are_kept_whole(text):
    plain = text.replace("|", " ").replace(" 's", "'s").replace(" ,", ",").replace(" – ", "–")
    assert [plain[start:end] for start, end in find_word_spans(plain)] == text.split("|")


@given(text=texts)
def test_every_span_starts_and_ends_on_a_word(tokenizer, text):
    (tokens,) = tokenizer.tokenize_texts([text])
    is_subword = isinstance(tokenizer, SubwordTokenizer)
    words = find_word_spans(
        text.encode(errors="replace").decode() if is_subword else text, split_clitics=is_subword
    )
    assert set(tokens.offsets[:, 0]) <= set(words[:, 0])
    assert set(tokens.offsets[:, 1]) <= set(words[:, 1])
    assert (tokens.offsets[1:] >= tokens.offsets[:-1]).all()
    starts, ends = (
        tokens.offsets[tokens.flags[:, STARTS_WORD], 0],
        tokens.offsets[tokens.flags[:, ENDS_WORD], 1],
    )
    assert (starts < ends).all()
    assert (ends[:-1] <= starts[1:]).all()
    assert tokenizer.sep_token_id not in tokens.ids


@given(words=st.integers(0, 300), size=st.integers(8, 60), fraction=st.floats(0, 1))
def test_windows_cover_the_text_and_overlap(tokenizer, words, size, fraction):
    overlap, text = int(fraction * (size - 3)), "a " * words
    windows = WindowSplitter(tokenizer, size, overlap).split_passages([text])[text]
    starts = [set(window.offsets[1:-1, 0]) for window in windows]
    assert set().union(*starts) == set(range(0, 2 * words, 2))
    assert all(len(window) <= size for window in windows)
    assert all(len(starts[index] & starts[index - 1]) == overlap for index in range(1, len(starts)))


def test_unknown_words_match_only_themselves():
    (tokens,) = WordTokenizer.fit_vocabulary(["known"], 10).tokenize_texts(["Zork quux zork"])
    assert tokens.ids[0] == tokens.ids[2] != tokens.ids[1]


@pytest.mark.parametrize("tokenizer", ["words", DISTILBERT], indirect=True)
def test_saved_tokenizer_gives_the_same_ids(tokenizer, tmp_path):
    (tmp_path / "saved").write_text(tokenizer.serialize_json(), encoding="utf-8")
    text = ["The shelf in İstanbul is 40cm deep."]
    assert (
        next(type(tokenizer).read_file(tmp_path / "saved").tokenize_texts(text)).ids.tolist()
        == next(tokenizer.tokenize_texts(text)).ids.tolist()
    )


def get_boundaries(tokenizer, text):
    (tokens,) = tokenizer.tokenize_texts([text])
    return tokens.offsets[tokens.flags[:, STARTS_WORD], 0], tokens.offsets[tokens.flags[:, ENDS_WORD], 1]


@pytest.mark.parametrize("separator", ["\n", "\r\n", "\n\n", "\t", "\u00a0"], ids=ascii)
def test_whitespace_between_words_gives_the_ids_of_a_space(tokenizer, separator):
    words = ["The", "shelf,", "built", "in", "1911", "is", "deep."]
    actual, expected = tokenizer.tokenize_texts([separator.join(words), " ".join(words)])
    assert actual.ids.tolist() == expected.ids.tolist()


def test_token_texts_are_parts_of_the_text(tokenizer):
    text = "the shelf is by the café"
    (tokens,) = tokenizer.tokenize_texts([text])
    *labels, last = tokenizer.get_token_texts(text, tokens.ids, tokens.offsets)
    assert labels == ["the", "shelf", "is", "by", "the"]
    assert last in ("café", "cafe")  # An uncased vocabulary has no accents.


def test_byte_level_tokens_have_character_offsets():
    text = "Tram 🚲  in İzmir\n"
    starts, ends = get_boundaries(SubwordTokenizer.load_pretrained("distilbert/distilgpt2"), text)
    assert [text[start:end] for start, end in zip(starts, ends, strict=True)] == ["Tram", "🚲", "in", "İzmir"]


@pytest.mark.parametrize(
    ("text", "answer", "is_predictable"),
    [
        ("le siège d'Orléans", "Orléans", True),
        ("그는 서울에서 산다", "서울", True),
        ("Flann O'Brien", "Brien", False),
        ("it isn't", "isn", False),
    ],
)
def test_clitics_are_separate_from_their_word(text, answer, is_predictable):
    tokenizer = SubwordTokenizer.load_pretrained("google-bert/bert-base-multilingual-cased")
    starts, ends = get_boundaries(tokenizer, text)
    start = text.index(answer)
    assert (start in starts and start + len(answer) in ends) == is_predictable
