from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from embeddings.errors import InputError
from reader.documents.loading import parse_document
from reader.documents.passages import create_passages
from reader.documents.schema import Location

MARKDOWN = """\
# Handbook

## Pay

Paid monthly.

## **Dental** cover

Provided by Acme.

- Cleaning

```
# xz -dc a.tar.xz | tar xf -
```

| Release | End of life |
|---|---|
| 22 | 2027-04-30 |
"""
RST = """\
========
Handbook
========

Pay
---

Paid monthly.

**Dental** cover
----------------

Provided by Acme.

- Cleaning

.. code-block:: sh

   # xz -dc a.tar.xz | tar xf -

=======  ===========
Release  End of life
=======  ===========
22       2027-04-30
=======  ===========
"""
HTML = """\
<title>Intranet</title><style>p {}</style><nav><a href="/">Home</a></nav>
<h1>Handbook</h1><h2>Pay</h2>Paid
  monthly.<script>track()</script><!-- draft -->
<h2><b>Dental</b> cover <a href="#dental">&para;</a></h2><p>Provided by <i>Ac</i>me.<ul><li><p>Cleaning</ul>
<pre># xz -dc a.tar.xz | tar xf -</pre>
<table><tr><th>Release<th>End of life<tr><td>22<td><p>2027-04-30</table>
"""
TABLE = [["Release", "End of life"], ["22", "2027-04-30"]]
WORD = [
    ("Title", "Handbook"),
    ("Heading 1", "Pay"),
    ("Normal", "Paid monthly."),
    ("Heading 1", "Dental cover"),
    ("Normal", "Provided by Acme."),
    ("List Bullet", "Cleaning"),
    ("Source Code", "# xz -dc a.tar.xz | tar xf -"),
    TABLE,
]


def get_rows(document):
    return [[document.text[slice(*cell)] for cell in block.cells] for block in document.blocks if block.cells]


def locate_text(document, text):
    return document.locate_offset(document.text.index(text))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "source", "expected_line"),
    [("a.md", MARKDOWN, 9), ("a.rst", RST, 13), ("a.html", HTML, None), ("a.docx", WORD, None)],
    ids=["markdown", "rst", "html", "word"],
)
def test_every_format_gives_the_same_structure(name, source, expected_line, newline, make_docx):
    data = make_docx(*source) if source is WORD else source.replace("\n", newline).encode()
    document = parse_document(name, data)
    expected = [
        ("heading", "Handbook"),
        ("heading", "Pay"),
        ("paragraph", "Paid monthly."),
        ("heading", "Dental"),
        ("paragraph", "Provided by Acme."),
        ("list_item", "Cleaning"),
        ("code", "xz -dc a.tar.xz | tar xf -"),
        ("table_row", "Release"),
        ("table_row", "22"),
    ]
    for block, (block_type, text) in zip(document.blocks, expected, strict=True):
        assert block.type == block_type
        assert text in document.text[block.start : block.end]
    assert get_rows(document) == TABLE
    assert [block.row_index for block in document.blocks[-2:]] == [0, 1]
    assert locate_text(document, "Acme") == Location(None, expected_line, "Handbook > Dental cover")


FRAGMENTS = [*"a \t\r\n\f\x1bé\u2028港🚲|#>`", "\n\n", "---", "===", "- ", "::", "word", "\n|-|-|\n", ".. "]


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.rst"])
@given(
    st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join), st.sampled_from(["utf-8", "utf-8-sig"])
)
def test_text_formats_are_verbatim_with_ordered_blocks(name, text, encoding):
    document = parse_document(name, text.encode(encoding))
    assert document.text == text
    offsets = [0, *(offset for block in document.blocks for offset in (block.start, block.end)), len(text)]
    assert all(first <= second for first, second in pairwise(offsets))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_plain_text_has_lines_paragraphs_and_underlined_headings(newline):
    text = "Depot\n=====\n\nHours\n-----\nIt opens\nat noon.\n \nIt shuts.\n".replace("\n", newline)
    document = parse_document("NOTES", text.encode())
    expected = ["Depot", "Hours", f"It opens{newline}at noon.", "It shuts."]
    assert [text[block.start : block.end] for block in document.blocks] == expected
    assert locate_text(document, "noon") == Location(None, 7, "Depot > Hours")


def test_markdown_front_matter_gives_the_title_and_is_not_a_heading():
    document = parse_document(
        "a.md", b'---\ntitle: "Leave"\ntags: hr\n---\nTen days.\n\n## Sick\n\nFive days.'
    )
    assert locate_text(document, "Ten") == Location(None, 5, "Leave")
    assert locate_text(document, "Five").section == "Leave > Sick"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (">\n  Ten days\n  a year.", "Ten days a year."),
        ('|2- # Draft\n  Rule: ten days\n  #1 is "paid"\n', 'Rule: ten days #1 is "paid".'),
        (">-\n\n  Ten days.\n\n  All paid.", "Ten days. All paid."),
        ("Ten days\n  a year.\n  # Draft", "Ten days a year."),
        ("\n  Ten days\n  a year.", "Ten days a year."),
        ('"Ten days\n  a year."', '"Ten days a year.'),
        ("> 10 days", "> 10 days."),
    ],
)
def test_a_front_matter_value_includes_its_continuation_lines(value, expected, newline):
    source = f"---\ntitle: >\n  Annual\n  leave\ndescription: {value}\nowner: Ann\n---\n"
    (passage,) = create_passages(parse_document("a.md", source.replace("\n", newline).encode()))
    assert " ".join(passage.text.split()) == f"a > Annual leave: description: {expected} owner: Ann."


@pytest.mark.parametrize("value", ["", " >", "\n  - a", "\n- a", "\n  a: b\n  c: >\n    d", "\n  # a\n  - b"])
def test_an_empty_or_nested_front_matter_value_is_omitted(value):
    document = parse_document("a.md", f"---\nmenu:{value}\nowner: Ann\n---\n".encode())
    assert [document.text[block.start : block.end] for block in document.blocks] == ["owner: Ann"]


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [
        (
            "a.md",
            "a | b | c\n-|-|-\n`x\\|y` | | x\nx",
            [["a", "b", "c"], ["`x\\|y`", "", "x"], ["x", "", ""]],
        ),
        (
            "a.html",
            "<table><tr><td rowspan=2>a<td colspan=2>b<td>c<tr><td>d<br>e<td><td>f</table>",
            [["a", "b", "", "c"], ["a", "d e", "", "f"]],
        ),
        ("a.html", "<table><tr><td>Menu<td><table><tr><td>a<td>b</table></table>", [["a", "b"]]),
        (
            "a.rst",
            ".. list-table::\n\n   * - a\n     - b\n       c\n   * -\n     - a",
            [["a", "b\n       c"], ["", "a"]],
        ),
        ("a.rst", '.. csv-table::\n   :header: "a", "b"\n\n   1, "2, 3"', [["a", "b"], ["1", "2, 3"]]),
    ],
)
def test_cells_stay_in_their_columns(name, source, expected):
    document = parse_document(name, source.encode())
    assert get_rows(document) == expected


def test_a_grid_row_is_not_found_in_the_continuation_lines_of_the_row_above():
    source = "+---+---+\n| a | b |\n| c | d |\n+---+---+\n| c | d |\n+---+---+\n"
    document = parse_document("a.rst", source.encode())
    assert [document.locate_offset(block.start).line for block in document.blocks] == [2, 5]
    assert get_rows(document) == [["a", "b"], ["c", "d"]]


@pytest.mark.parametrize(
    "directive", ["include:: {}", "raw:: html\n   :file: {}", "csv-table::\n   :file: {}"]
)
def test_rst_reads_no_other_file_and_prints_nothing(directive, tmp_path, capsys):
    # If docutils read this file, it would find the heading in the last line of the source.
    (other_file := tmp_path / "other.rst").write_text("Other\n=====\n")
    document = parse_document("a.rst", f".. {directive.format(other_file)}\n\n.. toctree::\n\nOther".encode())
    assert [block.type for block in document.blocks] == ["paragraph"] * 3
    assert capsys.readouterr() == ("", "")


def test_html_is_decoded_as_it_declares_and_is_otherwise_utf_8():
    assert parse_document("a.html", b'<meta charset="windows-1252">caf\xe9').text == "café"
    assert parse_document("a.html", "café".encode("utf-8-sig")).text == "café"
    with pytest.raises(InputError, match="not UTF-8"):
        parse_document("a.html", b"<p>caf\xe9")


@pytest.mark.parametrize(
    "element",
    [
        '<script src="js/a.js?b>c" />',
        "<title/>",
        "<style\n/>",
        "<textarea/>",
        "<iframe src='a/'/>",
        '<div hidden="hidden"/>',
        "<h2/>",
        '<script>//<![CDATA[\nwrite("<script/>hidden")\n//]]></script>',
        '<script><!--\nwrite("<script/>hidden")\n--></script>',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_xhtml_closes_empty_elements_and_reads_cdata(element, encoding):
    source = f'<?xml version="1.0"?><html>{element}<p>Caf&eacute;<br/><![CDATA[<b> &amp;]]></p></html>'
    document = parse_document("a.xhtml", source.encode(encoding))
    assert document.text == "Café\n<b> &amp;"
    assert [block.type for block in document.blocks] == ["paragraph"]


@pytest.mark.parametrize("name", ["a", "a.txt", "a.md", "a.rst", "a.csv", "a.html", "a.xhtml"])
@pytest.mark.parametrize(("encoding", "offset"), [("utf-16-le", 1), ("utf-16-be", 0)])
def test_utf_16_without_a_byte_order_mark_is_rejected(name, encoding, offset):
    with pytest.raises(InputError, match=f"'{name}' is .* UTF-16.*NUL at byte {offset}.*save it as UTF-8"):
        parse_document(name, "Open at noon.".encode(encoding))


def test_html_without_a_top_heading_uses_its_title_at_any_nesting_depth():
    document = parse_document("a.html", b"<title>Depot</title>" + b"<div>" * 2000 + b"Open at noon.")
    assert locate_text(document, "noon").section == "Depot"


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
def test_csv_rows_keep_their_cells_and_source_lines(delimiter):
    source = 'Releases\n\nRelease@Note\n21@"old,\n""slow"""\n\n22@"1,5 GB"\n'
    document = parse_document("a.csv", source.replace("@", delimiter).encode())
    assert get_rows(document) == [["Release", "Note"], ["21", 'old, "slow"'], ["22", "1,5 GB"]]
    assert locate_text(document, "1,5 GB") == Location(None, 7, None)


@pytest.mark.parametrize(
    ("hint", "delimiter"),
    [("sep=;\n", ";"), ('\ufeff"SEP=;"\r\n', ";"), ("sep=;;\r", ";"), ("sep=\t\n", "\t"), ("sep=^\n", "^")],
)
def test_a_csv_delimiter_hint_selects_the_delimiter_and_is_not_content(hint, delimiter):
    document = parse_document("a.csv", f"{hint}Size, GB, max{delimiter}Note\n1,5,0{delimiter}old\n".encode())
    assert document.text == "| Size, GB, max | Note |\n| 1,5,0 | old |"
    assert locate_text(document, "old").line == 3


def test_a_csv_row_that_only_starts_like_a_delimiter_hint_is_content():
    assert get_rows(parse_document("a.csv", b"sep=,Meaning\na,b")) == [["sep=", "Meaning"], ["a", "b"]]


def test_csv_with_an_unclosed_quote_is_rejected_with_its_line():
    with pytest.raises(InputError, match="line 2"):
        parse_document("a.csv", b'a,b\n1,"open\n2,3\n')


def test_excel_sheets_are_sections_and_a_hidden_one_is_named(make_xlsx):
    cells = {"B3": "Release", "C3": "End of life", "B4": 22, "C4": (46507,)}
    document = parse_document("a.xlsx", make_xlsx(Blank={}, Support=cells, Old={"A1": "x"}, hidden=["Old"]))
    assert get_rows(document) == TABLE
    assert locate_text(document, "2027") == Location(None, 4, "Support")
    assert document.warnings == ("'a.xlsx' has the hidden sheet 'Old'; unhide it to read it",)


def test_a_sparse_sheet_is_rejected_before_it_is_allocated(make_xlsx):
    with pytest.raises(InputError, match="20,000 rows by 702 columns"):
        parse_document("a.xlsx", make_xlsx(Sheet={"ZZ1": 1, "A20000": 2}))


def test_an_archive_that_expands_past_the_limit_is_rejected(make_docx, make_xlsx):
    text = "a" * 11_000_000
    for name, data in {"a.docx": make_docx(("Normal", text)), "a.xlsx": make_xlsx(S={"A1": text})}.items():
        with pytest.raises(InputError, match="expands to 11 MB, over the limit of 10 MB"):
            parse_document(name, data)
