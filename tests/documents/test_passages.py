import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reader.documents.chunking import MAX_UNSPLIT_LENGTH
from reader.documents.loading import parse_document, read_documents
from reader.documents.passages import Passage, create_passages
from reader.documents.schema import BlockType, Document
from reader.documents.units import MAX_BODY_LENGTH, MAX_HEADING_LENGTH

FRAGMENTS = [
    *("tea", "Oslo.", "Is it open today?", "Run:", "oﬃce", "cafe\u0301", "co\u00adop", "&amp;", "\\*", "🚲"),
    *(" ", " ", "\n", "\n\n", "\r\n", "\r", "\t", "    ", "\u00a0", "\u200b"),
    *("word " * 70, "Q: ", "A: ", "$ "),
    *("# ", "- ", "> ", "**", "*", "`", "```", "[", "](x)", "<b>", "<!--", "-->", "\n===\n", ".. code::"),
    *("|", "\n| a | b |\n|---|---|\n", "<table><tr><td>", "</td><td>", "</tr><tr><td>", "<h2>", "<pre>", ","),
]


def render_texts(name, source):
    return [passage.text for passage in create_passages(parse_document(name, source.encode()))]


def list_answerable_texts(document):
    return [
        document.text[slice(*passage.map_span(*bounds))]
        for passage in create_passages(document)
        for bounds in passage.answer_ranges
    ]


def test_a_string_without_structure_is_read_as_it_is():
    text = "  Tea costs *two* coins.\n\nIs it hot?  Yes."
    (passage,) = create_passages(Document(text))
    assert (passage.text, passage.answer_ranges, passage.map_span(2, 5)) == (text, None, (2, 5))


def test_the_prefix_has_the_directories_under_the_named_one_the_file_and_the_headings(tmp_path):
    (tmp_path / "harbour").mkdir()
    (tmp_path / "harbour" / "mooring-fees.md").write_text("# Mooring fees\n\n## Winter\n\nHalf price.")
    ((passage,),) = map(create_passages, read_documents([tmp_path]))
    assert passage.text == "harbour > Mooring fees > Winter:\nHalf price."
    assert passage.answer_ranges == [(passage.prefix_length, len(passage.text))]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [
        (
            "a.md",
            "See **the [tide\ntable](http://t.test/a_(b))** at `a*b*c` &amp; <b>go</b>.",
            "See the tide table at a*b*c & go .",
        ),
        (
            "a.md",
            "Use snake_case_names, 2 * 3 * 4 and <hostname>.",
            "Use snake_case_names, 2 * 3 * 4 and <hostname>.",
        ),
        (
            "a.rst",
            "Read :ref:`the rules <rules>` and `this <http://t.test>`_ or ``x``.",
            "Read the rules and this or x.",
        ),
        ("a.md", "Bring:\n\n* rope\n* a lamp", "Bring:\n\n - rope\n\n - a lamp"),
        ("a.md", "Run this:\n\n```sh\n$ make \\\n  all\n```", "Run this: make \\ all."),
        ("a.html", "<dl><dt>-q<dd>Prints nothing.</dl>", "-q: Prints nothing."),
        ("a.txt", "The oﬃce has 10² cafe\u0301s.", "The office has 10² cafés."),
        ("a.html", "<h2>Closed on Mondays</h2>", "Closed on Mondays."),
    ],
)
def test_blocks_are_rendered_as_prose(name, source, expected, newline):
    assert render_texts(name, source.replace("\n", newline)) == [f"a:\n{expected}"]


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [
        ("a.csv", "Boat,Berth,Fee\nTern,,9", "The Fee of Tern is 9."),
        ("a.csv", "Boat,Year,Fee\nTern,2020,8\nTern,2021,9", "The Fee of Tern Year 2021 is 9."),
        ("a.csv", "Id,Fee,Boat\n1,8,Gull\n2,9,Tern", "The Fee of Id 2 Tern is 9."),
        ("a.csv", "Craft,,Winter\nBoat,Berth,fee\nTern,,9", "The Winter fee of Tern is 9."),
        ("a.csv", "Owner:,Ada\nBerth:,9", "Berth: 9."),
        ("a.csv", "-q,quiet\n-v,verbose", "-v: verbose."),
        (
            "a.md",
            "<table>\n<tr><th>Boat<th>Fee</tr>\n<tr><td>Tern</td><td>9</td></tr></table>",
            "The Fee of Tern is 9.",
        ),
    ],
)
def test_a_cell_is_rendered_with_its_row_and_column(name, source, expected):
    assert render_texts(name, source)[-1] == f"a:\n{expected}"


@pytest.mark.parametrize(
    "source",
    [
        "Q: Can I moor overnight?\nA: Only in summer.\nQ: Is there a crane?\nA: Not yet.",
        "Can I moor overnight?\n\nOnly in summer.\n\nIs there a crane? Not yet.",
        "### Can I moor overnight?\nOnly in summer.\n\n**Is there a crane?**\n\nNot yet.",
    ],
)
def test_the_questions_of_a_faq_are_context_only(source):
    assert list_answerable_texts(Document(source)) == ["Only in summer.", "Not yet."]
    assert create_passages(Document(source))[1].text.endswith("Is there a crane?:\nNot yet.")


def test_a_value_in_a_heading_or_in_front_matter_can_be_an_answer():
    source = b"---\nauthor: Oda\n---\n# Invoice\n## Total: $90\nPay soon."
    assert list_answerable_texts(parse_document("a.md", source)) == ["author: Oda", "Total: $90", "Pay soon."]


def test_a_long_list_repeats_its_lead_in_and_loses_no_item():
    items = [f"Buoy {number} is green" for number in range(100)]
    document = parse_document("a.md", "\n- ".join(["Take care. Check these:", *items]).encode())
    first, *others = create_passages(document)
    assert list_answerable_texts(document)[1:] == items
    assert others and all(passage.text.startswith("a > Check these:\n- Buoy") for passage in others)
    assert len(first.text) < 1.5 * MAX_BODY_LENGTH


@settings(max_examples=250)
@given(
    st.sampled_from(["a.md", "a.txt", "a.html", "a.rst", None]),
    st.lists(st.sampled_from(FRAGMENTS), max_size=25),
)
def test_every_answerable_word_maps_to_itself_within_one_block_or_cell(name, fragments):
    text = "".join(fragments)
    document = parse_document(name, text.encode()) if name else Document(text)
    containers = [bounds for block in document.blocks for bounds in block.cells or [(block.start, block.end)]]
    for passage in create_passages(document):
        assert Passage.parse_json(passage.serialize_json()) == passage
        assert passage.answer_ranges != []
        for low, high in passage.answer_ranges or [(0, len(passage.text))]:
            start, end = passage.map_span(low, high)
            assert passage.prefix_length <= low < high
            assert not containers or any(first <= start < end <= last for first, last in containers)
            for word in re.compile(r"Oslo|office|café").finditer(passage.text, low, high):
                assert (
                    unicodedata.normalize("NFKC", document.text[slice(*passage.map_span(*word.span()))])
                    == word[0]
                )


def test_an_indented_line_after_a_colon_is_code_in_plain_text():
    document = parse_document("a.txt", b"Type:\n\n    make all\n\nNote:\n\n    It is slow.")
    assert [block.type is BlockType.CODE for block in document.blocks] == [False, True, False, False]


def test_an_embedded_image_is_not_read():
    source = f"The quay ![map](data:image/png;base64,{'iVBORw0K' * 5000}) is shut."
    assert render_texts("a.md", source) == ["a:\nThe quay is shut."]


@pytest.mark.parametrize(
    ("template", "lead_in"),
    [("Boat,Log\nTern,{}", "The Log of Tern is "), ("Log:,{}", "Log: "), ("{},Tern", "")],
)
def test_a_cell_with_a_whole_text_is_split_and_keeps_its_row(template, lead_in):
    sentences = [f"Buoy {number} is green." for number in range(7000)]  # Over the csv module's field limit.
    document = parse_document("a.csv", template.format(" ".join(sentences)).encode())
    texts = [passage.text for passage in create_passages(document) if "Buoy" in passage.text]
    assert all(len(text) < MAX_UNSPLIT_LENGTH and text.startswith(f"a:\n{lead_in}Buoy") for text in texts)
    assert set(re.findall(r"Buoy \d+ is green\.", " ".join(list_answerable_texts(document)))) == set(
        sentences
    )


def test_a_heading_that_normalization_expands_is_truncated():
    (passage,) = create_passages(Document("# " + "\ufdfa" * 40 + "\n\nThe quay is shut."))
    assert passage.prefix_length <= MAX_HEADING_LENGTH + len(":\n")


@pytest.mark.parametrize("lead_in", ["运行它！", "怎么运行？", "इसे चलाएँ।"])
def test_a_command_can_follow_a_lead_in_with_non_latin_punctuation(lead_in):
    source = f"{lead_in}\n\n```\nmake all\n```"
    (passage,) = create_passages(parse_document("a.md", source.encode()))
    assert passage.commands == ((0, source.index("make"), source.index("\n```", len(lead_in) + 2)),)
