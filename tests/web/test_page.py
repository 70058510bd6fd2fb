import re
from pathlib import Path

import pytest
from playwright.sync_api import Expect

BRIDGE = "The bridge was designed by Marta Lindqvist in 1931."
QUESTION, BAKERY_QUESTION = "Who designed the bridge?", "Who owns the bakery?"
GUIDE = Path(__file__).parents[1] / "documents/fixtures/aes-no-password.pdf"
TIMEOUT_MS = 30_000

expect = Expect()
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="module")
def address(run_server, tmp_path_factory):
    directory = tmp_path_factory.mktemp("notes")
    (directory / "bakery.md").write_text(
        "# Shops\n\nThe bakery is owned by Tomas Reyes.\n\nIt sells rye loaves."
    )
    with run_server(directory) as port:
        yield f"http://127.0.0.1:{port}/"


@pytest.fixture(autouse=True)
def open_page(page, address, reader):
    """Every test also checks that the page has no script error and contacts no other site."""
    urls, errors = [], []
    page.on("request", lambda request: urls.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: "Security Policy" in message.text and errors.append(message.text))
    page.goto(address)
    yield
    assert all(url.startswith(address) for url in urls)
    assert errors == []


def submit_question(page, question=QUESTION):
    page.get_by_label("Question").fill(question)
    page.get_by_label("Question").press("Enter")


def add_files(page, content_by_name):
    page.locator("#upload").set_input_files(
        [
            {
                "name": name,
                "mimeType": "",
                "buffer": content.encode() if isinstance(content, str) else content,
            }
            for name, content in content_by_name.items()
        ]
    )


def locate_best_answers(page):
    return page.locator("#history li > article:first-of-type strong")


def wait_for_batch(page, batches):
    """Wait through Playwright, so that its event handlers keep running."""
    for _ in range(TIMEOUT_MS // 20):
        if batches:
            return
        page.wait_for_timeout(20)
    pytest.fail("no batch was recorded")


def test_the_collection_and_pasted_text_are_answered_and_earlier_answers_stay(page):
    sentence = "🚲🚲 The <i>bridge</i> was designed by Marta Lindqvist in 1931 <img src=x>."
    expect(page.locator("#collection")).to_contain_text("1 file")
    page.get_by_label("Pasted text").fill(f"🚲 The town is small. {sentence} It is made of steel.")
    submit_question(page, BAKERY_QUESTION)
    expect(page.locator("#history .source").first).to_contain_text("bakery.md, line 3, Shops")
    submit_question(page)

    expect(locate_best_answers(page)).to_have_text(["Marta Lindqvist", "Tomas Reyes"])
    expect(page.locator("#history h3")).to_have_text([QUESTION, BAKERY_QUESTION])
    expect(page.locator(".sentence").first).to_have_text(sentence)
    expect(page.get_by_role("status")).to_have_text("Answer: Marta Lindqvist")
    page.locator("#history li").last.get_by_role("button", name="Show in document").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("It sells rye loaves.")
    expect(page.locator("i, img")).to_have_count(0)


def test_an_answer_is_shown_in_its_document_and_copied_with_its_source(page):
    blank_lines = "\n" * 200
    add_files(
        page,
        {
            "mill.txt": "The mill is red.",
            "town.md": f"🚲 Top.{blank_lines}# Sights\n\n{BRIDGE}{blank_lines}End.",
        },
    )
    submit_question(page)
    show_button = page.get_by_role("button", name="Show in document").first
    show_button.press("Enter")

    viewer = page.get_by_role("dialog", name="town.md, line 203, Sights")
    expect(viewer.locator("mark")).to_have_text("Marta Lindqvist")
    expect(viewer.locator("mark")).to_be_in_viewport()
    expect(viewer.locator("#viewer-text")).to_have_text(f"🚲 Top. # Sights {BRIDGE} End.")
    page.keyboard.press("Escape")
    expect(show_button).to_be_focused()

    page.get_by_role("button", name="Copy").first.click()
    page.get_by_label("Pasted text").press("ControlOrMeta+V")
    expect(page.get_by_label("Pasted text")).to_have_value(
        f"Marta Lindqvist\n“{BRIDGE}”\ntown.md, line 203, Sights"
    )


def test_a_rejection_stays_beside_its_file(page):
    rejected = {"photo.png": b"\x89PNG", "latin.txt": b"caf\xe9", "empty.txt": b""}
    add_files(page, {**rejected, "<b>guide & map.pdf": GUIDE.read_bytes()})
    submit_question(page)
    expect(page.locator("#history .source").first).to_have_text("<b>guide & map.pdf, page 2")
    expect(page.locator("#files li")).to_contain_text(["is an image", "is not UTF-8", "is empty", "words"])


def test_a_reload_keeps_the_documents_the_question_and_the_answers(page):
    add_files(page, {"photo.png": b"\x89PNG", "town.txt": BRIDGE})
    page.get_by_label("Pasted text").fill("The mill is red.")
    submit_question(page)
    expect(locate_best_answers(page)).to_have_count(1)
    page.reload()

    expect(page.locator("#files li")).to_contain_text(["is an image", "town.txt"])
    expect(page.get_by_label("Pasted text")).to_have_value("The mill is red.")
    expect(page.get_by_label("Question")).to_have_value(QUESTION)
    page.get_by_role("button", name="Ask").click()
    expect(locate_best_answers(page)).to_have_text(["Marta Lindqvist"] * 2)


def test_an_expired_upload_is_marked_and_can_be_added_again(page):
    page.evaluate("""sessionStorage.state = '{"files": [{"name": "town.txt", "id": "expired"}]}'""")
    page.reload()
    submit_question(page)
    expect(page.locator("#files li")).to_contain_text("add it again")
    expect(page.get_by_role("alert")).to_contain_text("no longer holds")
    add_files(page, {"town.txt": BRIDGE})
    submit_question(page)
    expect(locate_best_answers(page)).to_have_text(["Marta Lindqvist"])


def test_a_new_question_replaces_a_running_one(page, reader):
    reader.blocked_questions = {QUESTION}
    submit_question(page)
    wait_for_batch(page, reader.batches)
    submit_question(page, BAKERY_QUESTION)
    expect(page.locator("#history h3")).to_have_text([BAKERY_QUESTION])
    expect(page.get_by_role("progressbar")).to_be_hidden()
    assert reader.cancelled_batches == [[QUESTION]]


def test_a_long_question_shows_progress_and_is_cancelled_on_the_server(page, reader):
    reader.blocked_questions = {QUESTION}
    submit_question(page)
    expect(page.get_by_role("progressbar", name=re.compile(r"Reading… \d+ s"))).to_be_visible()
    wait_for_batch(page, reader.batches)
    page.get_by_role("button", name="Cancel").press("Enter")
    wait_for_batch(page, reader.cancelled_batches)
    expect(page.get_by_role("progressbar")).to_be_hidden()
    expect(page.get_by_label("Question")).to_be_focused()
    expect(page.locator("#history li, #error:not(:empty)")).to_have_count(0)


def test_removing_a_pending_upload_releases_the_question_that_waits_for_it(page):
    page.route("**/upload?*", lambda route: None)
    add_files(page, {"town.txt": BRIDGE})
    submit_question(page, BAKERY_QUESTION)
    expect(page.locator("#files li")).to_contain_text("Opening…")
    page.get_by_role("button", name="Remove town.txt").click()
    expect(locate_best_answers(page)).to_have_text(["Tomas Reyes"])


def test_a_file_is_listed_once_and_replacing_or_removing_it_deletes_its_answers(page):
    submit_question(page, BAKERY_QUESTION)
    expect(locate_best_answers(page)).to_have_count(1)
    add_files(page, {"town.txt": BRIDGE})
    submit_question(page)
    expect(locate_best_answers(page)).to_have_count(2)
    add_files(page, {"town.txt": BRIDGE})
    expect(page.locator("#files .detail")).to_have_text(["9 words"])
    expect(locate_best_answers(page)).to_have_text(["Marta Lindqvist", "Tomas Reyes"])

    add_files(page, {"town.txt": "The bridge was designed by Ada Okafor."})
    submit_question(page)
    expect(locate_best_answers(page)).to_have_text(["Ada Okafor", "Tomas Reyes"])
    expect(page.locator("#files li")).to_contain_text(["Replaced the earlier file"])

    page.get_by_role("button", name="Remove town.txt").click()
    expect(page.locator("#history h3")).to_have_text([BAKERY_QUESTION])


def test_a_file_removed_during_a_question_is_not_quoted(page, reader):
    reader.blocked_questions = {QUESTION}
    add_files(page, {"town.txt": BRIDGE})
    submit_question(page)
    wait_for_batch(page, reader.batches)
    page.get_by_role("button", name="Remove town.txt").click()
    reader.blocked_questions.clear()
    expect(page.locator("#history h3")).to_have_text([QUESTION])
    expect(page.locator("#history")).not_to_contain_text("Lindqvist")


def test_focus_survives_asking_and_moves_on_when_a_file_is_removed(page):
    page.get_by_role("checkbox").press("Space")
    add_files(page, {"town.txt": BRIDGE, "mill.txt": "The mill is red."})
    page.get_by_label("Question").fill(QUESTION)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(locate_best_answers(page)).to_have_count(1)
    expect(page.get_by_role("button", name="Ask")).to_be_focused()

    page.get_by_role("button", name="Remove town.txt").press("Enter")
    expect(page.get_by_role("button", name="Remove mill.txt")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_label("Add files", exact=False)).to_be_focused()
    submit_question(page)
    expect(page.get_by_role("alert")).to_have_text("Add a file or paste some text first.")


def test_the_answer_is_in_view_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 640})
    add_files(
        page, {"town.txt": BRIDGE, "a" * 80 + ".png": b"", **{f"{index}.png": b"" for index in range(5)}}
    )
    expect(page.locator("#files .message")).to_contain_text(["is an image"] * 6)
    submit_question(page)
    expect(page.locator("#history article").first).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize(("score", "is_confident"), [(0.49, False), (0.5, True)])
def test_a_low_score_is_offered_only_as_the_closest_passage(page, reader, score, is_confident):
    reader.score = score
    submit_question(page, BAKERY_QUESTION)
    expect(page.locator(".sentence").first).to_have_text("The bakery is owned by Tomas Reyes.")
    expect(page.get_by_text("No confident answer. The closest passage:")).to_be_visible(
        visible=not is_confident
    )
    expect(page.locator("#history strong, #history mark").first).to_be_visible(visible=is_confident)
