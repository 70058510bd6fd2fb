from pathlib import Path

import pytest

from embeddings.errors import InputError
from reader.asking.files import extract_text
from reader.documents.loading import parse_document
from reader.documents.parsers.pdf_lines import Line, Word
from reader.documents.parsers.pdf_tables import find_table_rows
from reader.documents.schema import Location

FIXTURES = Path(__file__).parent / "fixtures"


def test_compatibility_letters_become_plain_and_an_exponent_stays(make_pdf):
    assert (
        extract_text("a.pdf", make_pdf([(700, "\x02he o\x01ce has 10\x03 desks.")]))
        == "The office has 10² desks."
    )


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["Ask the trea-", "surer."], "Ask the treasurer."),
        (["Ask non-", "Members."], "Ask non-Members."),
        (["Pages 10-", "12 are new."], "Pages 10-12 are new."),
        (["A long-term plan needs long-", "term funds."], "A long-term plan needs long-term funds."),
        (["Open daily -", "except Mondays."], "Open daily - except Mondays."),
    ],
)
def test_a_hyphen_is_removed_only_from_a_broken_word(make_pdf, lines, expected):
    assert extract_text("a.pdf", make_pdf(list(zip([700, 688], lines, strict=True)))) == expected


def test_a_sentence_continues_past_running_heads_and_page_numbers(make_pdf):
    bodies = ["The spire was de-", "signed by Oda Brandt and is", "made of copper."]
    pages = [
        [(800, "Parish Survey"), (700, body), (40, f"Page {n} of 3")] for n, body in enumerate(bodies, 1)
    ]
    document = parse_document("a.pdf", make_pdf(*pages))
    assert document.text == "Parish Survey\n\nThe spire was designed by Oda Brandt and is made of copper."
    words = ["Parish", "spire", "signed", "Oda", "made"]
    assert [document.locate_offset(document.text.index(word)).page for word in words] == [1, 1, 2, 2, 3]


def test_margin_lines_that_differ_in_a_number_are_not_lost(make_pdf):
    pages = [[(800, f"Invoice {number}"), (400, "Paid in full.")] for number in (1001, 1002)]
    expected = ["Invoice 1001", "Paid in full.", "Invoice 1002", "Paid in full."]
    assert extract_text("a.pdf", make_pdf(*pages)).split("\n\n") == expected


def test_font_sizes_and_gaps_give_headings_paragraphs_and_list_items(make_pdf):
    lines = [(760, "Handbook", 20), (730, "Dental", 14), (700, "Cover is provided"), (688, "by Acme.")]
    document = parse_document("a.pdf", make_pdf([*lines, (664, "It includes:"), (652, "• Cleaning")]))
    assert [(block.type, document.text[block.start : block.end]) for block in document.blocks] == [
        ("heading", "Handbook"),
        ("heading", "Dental"),
        ("paragraph", "Cover is provided by Acme."),
        ("paragraph", "It includes:"),
        ("list_item", "• Cleaning"),
    ]
    assert document.locate_offset(document.text.index("Acme")) == Location(1, None, "Handbook > Dental")


def test_a_sentence_that_ends_on_a_short_line_ends_its_paragraph(make_pdf):
    texts = [
        "The board meets on Mondays at noon.",
        "Any member may attend it, and may also",
        "vote.",
        "Fees are due.",
    ]
    text = extract_text("a.pdf", make_pdf(list(zip([700, 688, 676, 664], texts, strict=True))))
    assert text.split("\n\n") == [" ".join(texts[:3]), texts[3]]


def test_pages_without_text_are_named_and_the_rest_is_read(make_pdf, caplog):
    data = make_pdf([], [(400, "Cover.")], [], [], [(400, "Open at noon.")])
    text = extract_text("a.pdf", data)
    assert "'a.pdf' has no text on pages 1, 3-4" in caplog.text
    assert parse_document("a.pdf", data).locate_offset(text.index("Open")).page == 5
    with pytest.raises(InputError, match="OCR"):
        extract_text("scan.pdf", make_pdf([]))


def test_aes_encryption_is_read_unless_it_needs_a_password():
    assert "Marta Lindqvist" in extract_text("a.pdf", (FIXTURES / "aes-no-password.pdf").read_bytes())
    with pytest.raises(InputError, match="needs a password"):
        extract_text("a.pdf", (FIXTURES / "aes-password.pdf").read_bytes())


def test_aligned_columns_are_a_table_with_wrapped_cells(make_pdf):
    lines = [
        (700, "Berth\tUse"),
        (684, "North quay\tFerries and visiting"),
        (672, "\tyachts"),
        (656, "Slipway\tRepairs"),
        (630, "The harbour master assigns all of the other berths."),
    ]
    assert extract_text("a.pdf", make_pdf(lines)) == (
        "| Berth | Use |\n| North quay | Ferries and visiting yachts |\n| Slipway | Repairs |\n\n"
        "The harbour master assigns all of the other berths."
    )


def test_numbered_clauses_with_a_hanging_indent_are_not_a_table(make_pdf):
    lines = [(700, "1.1\tMoor at the quay."), (670, "1.2\tPay on arrival.")]
    assert extract_text("a.pdf", make_pdf(lines)) == "1.1 Moor at the quay.\n\n1.2 Pay on arrival."


def test_a_line_with_overlapping_cells_is_not_a_table():
    words = (Word("Berth", 72, 150), Word("Use", 300, 320), Word("*", 20, 30), Word("Fee", 100, 200))
    line = Line("Berth Use * Fee", words, 0, baseline=700, page_height=842, font_size=10, is_bold=False)
    assert list(find_table_rows([line])) == []
