"""The time of each call of the Python API and of the HTTP API, on small and large inputs.

    python benchmarks/calls.py

The texts are news stories from NewsQA, which nothing here was tuned on.
"""

import os
import tempfile
from collections.abc import Callable
from functools import partial

from measuring import measure_seconds, print_measurement

from reader import Reader, pipeline
from reader.asking.checks import DEFAULT_SHORTLIST_SIZE
from reader.data.loading import load_examples
from reader.web.app import create_app
from reader.web.service import AnswerService

QUESTION = "Who was arrested at the airport?"
SENTENCE = "Police arrested the pilot at the airport."


def time_call(label: str, call: Callable[[], object], repeats: int = 1) -> None:
    print_measurement(label, 1000 * measure_seconds(call, repeats), "ms")


def main() -> None:
    examples = load_examples(["mrqa-newsqa-dev"])
    stories = list(dict.fromkeys(example.context for example in examples))
    pairs = [(example.question, example.context) for example in examples]
    time_call("Reader.load and a first answer", lambda: Reader.load().answer(QUESTION, SENTENCE))
    reader, ask = Reader.load(), pipeline()
    time_call("answer, one sentence", partial(reader.answer, QUESTION, SENTENCE), 9)
    time_call("pipeline, one sentence", partial(ask, question=QUESTION, context=SENTENCE), 9)
    for count in (1, 10, 100, len(stories)):
        time_call(f"answer, {count} stories", partial(reader.answer, QUESTION, stories[:count]))
    for count in (20, 200):
        questions, contexts = map(list, zip(*pairs[:count], strict=True))
        time_call(f"answer_many, {count} questions", partial(reader.answer_many, pairs[:count]))
        time_call(f"pipeline, {count} questions", partial(ask, question=questions, context=contexts))
    for count in (10, 100):
        time_call(f"prepare, {count} stories", partial(reader.prepare, stories[:count]))
    prepared = reader.prepare(stories[:10])
    for top_k in (1, 10):
        time_call(
            f"answer, 10 prepared stories, top_k={top_k}",
            partial(reader.answer, QUESTION, prepared, top_k),
            5,
        )
    client = create_app(AnswerService(reader, DEFAULT_SHORTLIST_SIZE), []).test_client()
    for count in (1, len(stories)):
        documents = [{"name": "story", "text": story} for story in stories[:count]]
        post = partial(client.post, "/api/v1/ask", json={"question": QUESTION, "documents": documents})
        time_call(f"the HTTP API, {count} stories, first question", post)
        time_call("  and again", post, 5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["READER_CACHE"] = temporary_directory
        main()
