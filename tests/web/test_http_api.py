import codecs
import dataclasses
import json
from unittest.mock import Mock

import jsonschema
import pytest

from reader.inference.answers import Answer
from reader.models.windows import MAX_QUESTION_TOKENS
from reader.web.schema import MAX_DOCUMENT_COUNT
from reader.web.service import MAX_CHARACTERS, MAX_REQUEST_BYTES, MIN_PREPARED_CHARACTERS, PREPARED_CACHE_SIZE

BRIDGE = "The bridge was designed by Marta Lindqvist in 1931."
QUESTION = "Who designed the bridge?"
ASK_PATH = "/api/v1/ask"


def create_body(**fields):
    return {"question": QUESTION, "documents": [BRIDGE], **fields}


def validate_body(description, body_description, value):
    schema = body_description["content"]["application/json"]["schema"]
    jsonschema.Draft202012Validator(schema | {"components": description["components"]}).validate(value)


@pytest.fixture
def send_request(client):
    """Checks each response, and each accepted request, against the served OpenAPI description."""
    description = client.get("/openapi.json").json

    def send_and_validate(path=ASK_PATH, method="post", **options):
        response = client.open(path, method=method, **options)
        operation = description["paths"][path][method]
        validate_body(description, operation["responses"][str(response.status_code)], response.json)
        if response.status_code == 200 and "json" in options:
            validate_body(description, operation["requestBody"], options["json"])
        return response

    return send_and_validate


def test_the_description_covers_every_public_route_and_answer_field(client):
    description = client.get("/openapi.json").json
    rules = client.application.url_map.iter_rules()
    public_paths = {rule.rule for rule in rules if rule.endpoint.startswith("api.")}
    assert set(description["paths"]) == public_paths - {"/openapi.json"}
    answer_fields = {field.name for field in dataclasses.fields(Answer)}
    assert set(description["components"]["schemas"]["Answer"]["properties"]) == answer_fields


def test_health_is_ok(send_request):
    assert send_request("/health", "get").json == {"status": "ok"}
    assert send_request("/health", "get", headers={"Host": "other.test"}).status_code == 400


def test_answers_equal_those_of_the_python_api(send_request, reader):
    texts = ["", "🚲 The bakery sells rye loaves.", BRIDGE]
    answers = send_request(json=create_body(documents=texts, top_k=3)).json["answers"]
    assert answers == [dataclasses.asdict(answer) for answer in reader.answer(QUESTION, texts, top_k=3)]
    assert (answers[0]["text"], answers[0]["document"], answers[0]["file"]) == ("Marta Lindqvist", 2, None)


@pytest.mark.parametrize(("min_score", "expected_count"), [(0, 1), (0.4, 1), (0.5, 0)])
def test_min_score_filters_answers(send_request, reader, min_score, expected_count):
    reader.score = 0.4
    assert len(send_request(json=create_body(min_score=min_score)).json["answers"]) == expected_count


@pytest.mark.parametrize("documents", [[], [" "], [{"name": "empty.csv", "text": ""}]])
def test_blank_documents_have_no_answers(send_request, documents):
    assert send_request(json=create_body(documents=documents)).json == {"answers": []}


def test_a_byte_order_mark_a_padded_question_and_a_whole_float_are_accepted(send_request, reader):
    data = codecs.BOM_UTF8 + json.dumps(create_body(question=QUESTION + " " * 5000, top_k=1.0)).encode()
    assert send_request(data=data, content_type="application/json; charset=utf-8").status_code == 200
    assert reader.batches == [[QUESTION]]


@pytest.mark.parametrize(
    ("name", "text", "expected_line", "expected_section"),
    [
        ("town.MD", f"# Town\r\n\r\n{BRIDGE}", 3, "Town"),
        ("town.rst", f"Town\n~~~~\n\n{BRIDGE}", 4, "Town"),
        ("town.html", f"<meta charset=windows-1252><h1>Växjö</h1><p>{BRIDGE}", None, "Växjö"),
        ("town.xhtml", f"<script/><h1>Town</h1><p>{BRIDGE}</p>", None, "Town"),
        ("town.csv", f"\n\nTopic;Note\nRiver;{BRIDGE}", 4, None),
        ("town.pdf", f"# Town\n\n{BRIDGE}", 3, None),
        ("town.pdf", f"\0\n\n{BRIDGE}", 3, None),
        ("Town notes", BRIDGE, 1, None),
    ],
)
def test_a_named_text_is_parsed_in_its_text_format(send_request, name, text, expected_line, expected_section):
    (answer,) = send_request(json=create_body(documents=[{"name": name, "text": text}])).json["answers"]
    assert (answer["text"], answer["file"]) == ("Marta Lindqvist", name)
    assert (answer["line"], answer["section"]) == (expected_line, expected_section)


def test_offsets_index_the_text_as_sent(send_request):
    text = f"\ufeff🚲 Notes.\r\n\r\n{BRIDGE}"
    (answer,) = send_request(json=create_body(documents=[{"name": "a.md", "text": text}])).json["answers"]
    assert text[answer["start"] : answer["end"]] == "Marta Lindqvist"


def test_a_path_in_a_request_is_never_read(send_request, client, tmp_path):
    path = tmp_path / "town.md"
    path.write_text(BRIDGE)
    for document in (str(path), {"name": str(path), "text": ""}):
        response = send_request(json=create_body(documents=[document]))
        assert (response.status_code, "Lindqvist" in response.text) == (200, False)
    upload = client.post(
        "/api/page/upload", query_string={"name": path}, content_type="application/octet-stream"
    )
    assert "is empty" in upload.json["error"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "Invalid JSON"),
        ('{"question": "Who?"', "Invalid JSON"),
        (b'{"question": "caf\xe9?"}', "Invalid JSON"),
        pytest.param("[" * 200_000, "recursion limit", id="nested-arrays"),
        pytest.param('{"documents":' * 100_000, "recursion limit", id="nested-objects"),
        pytest.param('{"question": "Who?", "top_k": %s}' % ("9" * 5000), "out of range", id="long-integer"),
        ([], "should be an object"),
        ({"documents": [BRIDGE]}, "`question`: Field required"),
        ({"question": QUESTION}, "`documents` is missing"),
        (create_body(question=" "), "blank"),
        (create_body(question="Who\ud83d?"), "Invalid JSON"),
        (create_body(question="Who? " * 500), "limit of 2,000"),
        (create_body(question="who " * (MAX_QUESTION_TOKENS + 1)), f"limit of {MAX_QUESTION_TOKENS}"),
        (create_body(documents=BRIDGE), "`documents`"),
        (create_body(documents=[BRIDGE, 7]), "`documents.1`"),
        (create_body(documents=[{"name": "a.md"}]), "`documents.0.text`"),
        (create_body(documents=[{"name": "a" * 1001, "text": ""}]), "`documents.0.name`"),
        (create_body(documents=[""] * (MAX_DOCUMENT_COUNT + 1)), f"at most {MAX_DOCUMENT_COUNT}"),
        (create_body(topk=3), "`topk`"),
        *((create_body(top_k=value), "`top_k`") for value in (0, 21, 1.5, "3", True)),
        *((create_body(min_score=value), "`min_score`") for value in (-0.1, 50, "0.5", float("nan"))),
    ],
)
def test_an_invalid_request_is_a_400_with_its_cause(send_request, reader, body, cause):
    data = body if isinstance(body, str | bytes) else json.dumps(body)
    response = send_request(data=data, content_type="application/json")
    assert response.status_code == 400
    assert cause in response.json["error"]
    assert reader.batches == []


@pytest.mark.parametrize(("last_token", "status"), [("?", 200), (" who", 400)])
def test_a_question_at_the_token_limit_is_read_whole_or_refused(send_request, caplog, last_token, status):
    """A question about a parsed document gains the question mark that it lacks."""
    question = " ".join(["who"] * (MAX_QUESTION_TOKENS - 1)) + last_token
    body = create_body(question=question, documents=[{"name": "town.md", "text": BRIDGE}])
    assert send_request(json=body).status_code == status
    assert "Reading only" not in caplog.text


def test_an_oversized_request_is_rejected_before_inference(send_request, reader):
    assert "10,000,000" in send_request(json=create_body(documents=["a" * MAX_CHARACTERS, "b"])).text
    response = send_request(data=bytes(MAX_REQUEST_BYTES + 1), content_type="application/json")
    assert (response.status_code, "50 MB" in response.text) == (413, True)
    assert reader.batches == []


def test_a_content_type_without_cors_preflight_is_rejected(send_request, client):
    assert "application/json" in send_request(data=json.dumps(create_body())).json["error"]
    post_rules = [rule for rule in client.application.url_map.iter_rules() if "POST" in rule.methods]
    assert {
        client.post(rule.rule, data="{}", content_type="text/plain").status_code for rule in post_rules
    } == {415}


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("127.0.0.1:8000", 200),
        ("[::1]:8000", 200),
        ("reader.test", 200),
        ("other.test", 400),
        ("localhost.other.test", 400),
    ],
)
def test_only_known_host_names_are_served(client, host, status):
    with client.get("/", headers={"Host": host}) as response:
        assert response.status_code == status
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]


def test_large_documents_are_prepared_once_and_only_a_few_sets_are_kept(client, reader, monkeypatch):
    monkeypatch.setattr(reader, "prepare", Mock(wraps=reader.prepare))

    def ask_opening_year(year, padding=MIN_PREPARED_CHARACTERS):
        documents = [f"The mill opened in {year}.", " " * padding]
        response = client.post(ASK_PATH, json={"question": "When did the mill open?", "documents": documents})
        assert response.json["answers"][0]["text"] == str(year)
        return reader.prepare.call_count

    assert [ask_opening_year(1900), ask_opening_year(1901, padding=0), ask_opening_year(1900)] == [1, 1, 1]
    for year in range(1950, 1950 + PREPARED_CACHE_SIZE):
        ask_opening_year(year)
    assert ask_opening_year(1900) == PREPARED_CACHE_SIZE + 2


def test_a_bug_is_a_500_that_is_logged_and_not_shown(client, reader, monkeypatch, caplog):
    monkeypatch.setattr(reader, "answer_many", Mock(side_effect=ValueError("shape mismatch")))
    response = client.post(ASK_PATH, json=create_body())
    assert response.status_code == 500
    assert "shape mismatch" not in response.json["error"]
    assert "shape mismatch" in caplog.text


def test_a_wrong_method_is_a_405_that_lists_the_allowed_ones(client):
    response = client.get(ASK_PATH)
    assert (response.status_code, list(response.json)) == (405, ["error"])
    assert "POST" in response.allow
