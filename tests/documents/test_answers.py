"""What users ask of their files, answered by the bundled model."""

import pytest

from reader.asking.question_forms import complete_question
from reader.asking.spans import complete_span, is_uninformative
from reader.documents.loading import parse_document
from reader.documents.passages import create_passages

ROWS = [["Release", "End of life"], ["21", "March 2026"], ["22", "April 2027"], ["23", "June 2028"]]
TABLES = {
    "a.md": "\n".join(" | ".join(row) for row in [ROWS[0], ["---", "---"], *ROWS[1:]]),
    "a.csv": "\n".join(",".join(row) for row in ROWS),
    "a.html": "<table>" + "".join("<tr><td>" + "<td>".join(row) for row in ROWS),
    "a.rst": ".. list-table::\n\n" + "".join(f"   * - {key}\n     - {value}\n" for key, value in ROWS),
}
BENEFITS = """# Benefits

## Dental

Provided by Acme.

## Vision

Provided by Borealis.

## Workspace

Staff who rent a desk get a coworking stipend of $250 a month. Claims are paid within ten days.
"""
COMMAND = "xz -dc a.tar.xz | tar xf -"


@pytest.fixture
def ask_file(shared_reader):
    def answer_question(question, name, content, **options):
        data = content.encode() if isinstance(content, str) else content
        return shared_reader.answer(question, parse_document(name, data) if name else content, **options)

    return answer_question


@pytest.mark.parametrize("name", [*TABLES, "a.docx", "a.pdf"])
def test_a_table_question_gets_the_cell_of_its_row(ask_file, name, make_docx, make_pdf):
    pdf = make_pdf([(700 - 16 * index, "\t".join(row)) for index, row in enumerate(ROWS)])
    content = (TABLES | {"a.docx": make_docx(ROWS), "a.pdf": pdf})[name]
    assert ask_file("When is release 22's end of life?", name, content)[0].text == "April 2027"


@pytest.mark.parametrize("name", ["a.md", None])
@pytest.mark.parametrize(("cover", "expected"), [("dental", "Acme"), ("vision", "Borealis")])
def test_a_heading_is_context(ask_file, name, cover, expected):
    assert ask_file(f"Who provides {cover} cover?", name, BENEFITS)[0].text == expected


def test_a_file_name_is_context(shared_reader):
    files = [
        parse_document("dental.txt", b"Provided by Acme."),
        parse_document("vision.txt", b"Provided by Borealis."),
    ]
    assert shared_reader.answer("Who provides vision cover?", files)[0].file == "vision.txt"


@pytest.mark.parametrize("question", ["How much is the coworking stipend?", "coworking stipend amount"])
def test_keywords_get_the_answer_of_the_full_question(ask_file, question):
    assert ask_file(question, "a.md", BENEFITS)[0].text.startswith("$250")


def test_a_faq_gives_its_answer_and_never_its_question(ask_file):
    faq = (
        "Q: Where do I collect my badge?\nA: At the north gate.\n\nQ: Who do I call at night?\nA: The porter."
    )
    answers = ask_file("Where do I collect my badge?", "faq.txt", faq, top_k=5)
    assert "north gate" in answers[0].text
    assert not any(word in answer.text for answer in answers for word in ("badge", "night", "Q:"))


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.md", f"To unpack it, run:\n\n```sh\n$ {COMMAND}\n```\n\nThe archive is large."),
        ("a.txt", f"Unpack it with:\n\n    {COMMAND}\n"),
        (None, f"To unpack it, run `{COMMAND}` in an empty directory."),
    ],
)
def test_a_command_is_answered_whole(ask_file, name, source):
    assert ask_file("How do I unpack it?", name, source)[0].text == COMMAND


@pytest.mark.parametrize("name", ["a.txt", "a.html", None])
def test_a_ligature_reads_as_its_letters_and_is_quoted_as_it_is(ask_file, name):
    text = "The shop opens at nine. The oﬃce opens at ten. The lift is on the ﬁfth ﬂoor."
    assert ask_file("When does the office open?", name, text)[0].text == "ten"
    assert "ﬁfth" in ask_file("Which floor is the lift on?", name, text)[0].text


def test_top_k_omits_uninformative_spans(ask_file):
    answers = ask_file("Who mends the nets?", "a.md", "The nets are mended by <b>Oda Brandt</b>.", top_k=3)
    assert [answer.text for answer in answers] == ["Oda Brandt"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the", True),
        ("<b>", True),
        ("b>", True),
        ("of the nets.", True),
        ("IT", False),
        ("the porter", False),
    ],
)
def test_function_words_tags_and_question_words_are_uninformative(text, expected):
    assert is_uninformative(text, "Who mends the nets?") == expected


@pytest.mark.parametrize(
    ("question", "source", "fragment", "expected"),
    [
        (
            "Can I swim?",
            "Dogs are welcome. Swimming is not allowed. Keep left.",
            "not",
            "Swimming is not allowed.",
        ),
        ("Can you tell me the depth?", "It is nine metres deep.", "nine", "nine"),
        ("What is the number?", "Call (020) 555-0134 today.", "020", "(020) 555-0134"),
        ("What is the port?", "Set `port 8080` there.", "8080", "8080"),
        ("How can I set the port?", "Set `port 8080` there.", "8080", "port 8080"),
        ("When is it?", "Fair|Day\n---|---\nSpring|1st Monday in May", "Monday", "1st Monday in May"),
    ],
)
def test_a_span_is_widened_as_its_question_needs(question, source, fragment, expected):
    passage = create_passages(parse_document("a.md", source.encode()))[-1]
    start = passage.text.index(fragment)
    assert source[slice(*complete_span(passage, question, start, start + len(fragment)))] == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("parking fee", "What is the parking fee?"),
        ("who locks up", "Who locks up?"),
        ("Is it open?", "Is it open?"),
        ("где мост", "где мост"),
        ("Wo ist der Hafen?", "Wo ist der Hafen?"),
    ],
)
def test_only_keywords_are_rewritten_as_a_question(query, expected):
    assert complete_question(query) == expected
