import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reader.web.uploads import ExpiredUploadError, UploadStore

BRIDGE = "The bridge was designed by Marta Lindqvist in 1931."
QUOTATION_FIELDS = ("upload", "document", "start", "before", "text", "after")


def upload_file(client, name, text):
    options = {"query_string": {"name": name}, "data": text, "content_type": "application/octet-stream"}
    return client.post("/api/page/upload", **options).json["id"]


def ask_question(client, upload_id, question="Who designed the bridge?"):
    body = {"question": question, "uploads": [upload_id], "use_collection": False}
    return client.post("/api/page/ask", json=body).json["answers"]


@pytest.mark.parametrize(
    ("name", "text", "expected_source"),
    [
        ("town.html", f"<h1>Town</h1><h2>Sights</h2><p>{BRIDGE}", "town.html, Town > Sights"),
        ("town.md", f"# Town\n\n{BRIDGE}", "town.md, line 3, Town"),
        ("town.csv", f"\n\nTopic;Note\nRiver;{BRIDGE}", "town.csv, line 4"),
        ("", BRIDGE, "Pasted text"),
    ],
)
def test_an_upload_keeps_its_locations(client, name, text, expected_source):
    answer = ask_question(client, upload_file(client, name, text))[0]
    assert "Marta Lindqvist" in answer["text"]
    assert answer["source"] == expected_source


def test_an_upload_is_answered_like_its_file(client, reader, tmp_path):
    path = tmp_path / "ferries.md"
    path.write_text(
        "# Ferries\n\n| Vessel | Captain |\n|---|---|\n| Heron | Ola Berg |\n| Tern | Ines Duarte |\n"
    )
    question = "Who is the captain of Tern?"
    (expected,) = reader.answer(question, path)
    answer = ask_question(client, upload_file(client, path.name, path.read_text()), question)[0]
    assert expected.text in answer["text"]
    assert answer["score"] == pytest.approx(expected.score, abs=1e-4)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(*[st.text("a 🚲\r\n", max_size=12)] * 2)
def test_an_excerpt_surrounds_its_answer_within_the_radius(client, monkeypatch, before, after):
    monkeypatch.setattr("reader.web.page.EXCERPT_RADIUS", 5)
    values = (upload_file(client, "", f"{before}span{after}"), 0, len(before), before[-2:], "span", after[:2])
    quotation = dict(zip(QUOTATION_FIELDS, values, strict=True))
    assert client.post("/api/page/excerpt", json=quotation).json == {
        "before": "…" * (len(before) > 5) + before[-5:],
        "after": after[:5] + "…" * (len(after) > 5),
    }
    assert client.post("/api/page/excerpt", json=quotation | {"text": "other"}).status_code == 409


def test_the_store_deduplicates_uploads_and_evicts_the_least_recently_used():
    store = UploadStore(max_characters=25_000)
    first, second, repeated = (
        store.add_upload(name, b"a" * 10_000)[0] for name in ("1.txt", "2.txt", "2.txt")
    )
    assert first != second == repeated
    store.get_documents([first])
    third, _ = store.add_upload("3.txt", b"a" * 10_000)
    with pytest.raises(ExpiredUploadError) as error:
        store.get_documents([first, second, third])
    assert error.value.ids == [second]
    assert UploadStore().add_upload("1.txt", b"a" * 10_000)[0] != first
