import pytest

from reader.data.schema import Example
from reader.evaluation.report import write_report
from reader.evaluation.summary import SystemOutput, summarize_system
from reader.inference.answers import create_answer

MARKUP = "</script><!--<img src=x onerror=\"document.title='ran'\">{{ 7 * 7 }}"


@pytest.fixture
def open_report(page, tmp_path):
    """Open the report of `summarize_system(*arguments)`. A script error or a request fails the test."""
    script_errors, urls = [], set()
    page.on("pageerror", lambda error: script_errors.append(error))
    page.on("request", lambda request: urls.add(request.url.partition("#")[0]))
    path = tmp_path / "report.html"

    def open_page(*arguments, data_name="dev"):
        write_report(path, summarize_system(*arguments), data_name)
        page.goto(path.as_uri())

    yield open_page
    assert (script_errors, urls) == ([], {path.as_uri()})


def get_texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_a_card_shows_gold_and_prediction_in_their_sentences(page, open_report):
    context = f"🚲🚲 At noon the north depot opens. {'Nothing happens. ' * 200}It shuts at noon. The end."
    examples = [Example(key, "What opens?", context, ("north depot",), ((15, 26),)) for key in "ab"]
    start = context.rindex("noon")
    answers = {"a": create_answer(context, start, start + 4, 0.25), "b": create_answer(context, 21, 32, 0.5)}
    open_report(examples, SystemOutput("model", {"a": "noon", "b": "depot opens"}, answers, 0.0))

    assert page.locator(".excerpt:visible").all_inner_texts() == [
        "🚲🚲 At noon the north depot opens. […] It shuts at noon.",
        "🚲🚲 At noon the north depot opens.",
    ]
    assert get_texts(page, ".excerpt mark.gold") == ["north depot", "north ", "depot"]
    assert get_texts(page, ".excerpt mark.predicted") == ["noon", "depot", " opens"]
    assert page.inner_text(".details") == "no overlap · F1 0 · score 0.25"
    page.click("summary")
    page.wait_for_selector(".passage mark")
    assert page.text_content(".passage") == context


def test_filters_paging_and_reload(page, open_report):
    questions = [f"What opens, {index}?" for index in range(60)] + ["Who opens it?", "Who shuts it?"]
    examples = [Example(text, text, "The north depot opens.", ("north depot",)) for text in questions]
    predictions = dict.fromkeys(questions, "opens") | {
        "Who opens it?": "depot",
        "What opens, 0?": "north depot",
    }
    open_report(examples, SystemOutput("file", predictions))
    assert page.locator("#curve, #winners, .warning").count() == 0
    assert page.inner_text(".count") == "Showing 50 of 61"
    page.click(".more")
    assert page.locator("article").count() == 61
    assert page.is_hidden(".more")

    for query in ("OPENS, 17", " opens,  17? "):
        page.fill("#search", query)
        assert get_texts(page, "h3") == ["What opens, 17?"]

    page.get_by_role("button", name="who", exact=True).click()
    assert get_texts(page, "h3") == ["Who opens it?", "Who shuts it?"]
    assert 0 <= page.locator("#errors").bounding_box()["y"] < page.viewport_size["height"] / 2

    page.select_option("#kind", "too short")
    page.fill("#search", "it? ")
    page.reload()
    values = [page.input_value(control) for control in ("#group", "#kind", "#search")]
    assert values == ["question_word:who", "too short", "it? "]
    assert get_texts(page, "h3") == ["Who opens it?"]


def test_comparison_curve_and_training_overlap(page, open_report, examples, create_output):
    other = SystemOutput("other", {"when": "Ada", "who": "ada", "what": "depot", "why": "noon", "where": ""})
    open_report(examples, create_output(min_score=0.2, seen_ids={"when"}), other)

    assert "trained on the passages of 1 of these 5 questions" in page.inner_text(".warning")
    assert get_texts(page, "#held-out dd") == ["50.0", "62.5", "4"]
    assert "Answered 4 and abstained on 1" in page.inner_text("#abstentions")
    assert "best threshold" in page.inner_text("#abstentions")

    assert get_texts(page, "#wins .prediction") == ["noon", "Ada"]
    assert get_texts(page, "#losses .prediction") == ["Ada runs it", "ada"]
    assert get_texts(page, "#losses .excerpt mark.baseline") == ["Ada"]
    assert get_texts(page, "#errors .id") == ["who", "why"]
    wins, losses = (page.locator(selector).bounding_box() for selector in ("#wins", "#losses"))
    assert wins["y"] == losses["y"]
    page.select_option("#group", "question_word:who")
    assert get_texts(page, "article .id") == ["who", "who"]

    assert get_texts(page, "#curve dd:visible") == ["0.20", "62.5", "80.0", "70.0", "4", "1"]
    page.fill("#min-score", "0.57")
    assert get_texts(page, "#curve dd:visible") == ["0.57", "75.0", "40.0", "70.0", "2", "3"]
    assert [page.get_attribute("circle:visible", name) for name in ("cx", "cy")] == ["160.0", "50.0"]
    page.fill("#min-score", "1")
    assert get_texts(page, "#curve dd:visible") == ["1.00", "–", "0.0", "40.0", "0", "5"]


def test_markup_in_user_text_is_displayed_literally(page, open_report):
    example = Example(MARKUP, MARKUP, f"{MARKUP} noon", (MARKUP,), ((0, len(MARKUP)),), dataset=MARKUP)
    system = SystemOutput(MARKUP, {MARKUP: f"{MARKUP} noon"}, seen_ids={MARKUP})
    open_report([example], system, system, data_name=MARKUP)
    page.click("tbody button")

    selectors = "h1|.warning|#comparison h2|#wins h2|tbody th|h3|.id|.golds|.prediction|.excerpt"
    for selector in selectors.split("|"):
        assert MARKUP in page.text_content(selector)
    assert page.locator("img").count() == 0
