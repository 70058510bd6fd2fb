from concurrent.futures import CancelledError
from contextlib import closing

import pytest

from embeddings.cancellation import CANCELLATION_CHECK
from reader import InputError
from reader.web.batching import QuestionBatcher

BRIDGE = "The bridge was designed by Marta Lindqvist in 1931."
WHO, WHEN, BLOCKED = "Who designed the bridge?", "When was the bridge designed?", "What is blocked?"


@pytest.fixture
def batcher(reader, wait_until):
    """A batcher that is busy until `reader.blocked_questions` is cleared."""
    reader.blocked_questions = {BLOCKED}
    with closing(QuestionBatcher(reader, shortlist=None)) as busy_batcher:
        submit_question(busy_batcher, BLOCKED)
        wait_until(lambda: reader.batches)
        yield busy_batcher


def submit_question(batcher, question, text=BRIDGE, top_k=1, is_cancelled=False):
    return batcher.submit_question(question, text, top_k, lambda: is_cancelled)


def test_waiting_questions_share_a_batch_and_keep_their_own_answers(batcher, reader):
    requests = [
        (WHO, BRIDGE, 1),
        (WHO, BRIDGE, 3),
        (WHEN, BRIDGE, 1),
        (WHO, "Ada Okafor designed the bridge.", 1),
    ]
    futures = [submit_question(batcher, *request) for request in requests]
    reader.blocked_questions.clear()
    results = [future.result() for future in futures]
    assert reader.batches == [[BLOCKED], [WHO, WHEN, WHO], [WHO]]
    for request, answers in zip(requests, results, strict=True):
        expected = reader.answer(*request)
        assert [answer.text for answer in answers] == [answer.text for answer in expected]
        assert answers[0].score == pytest.approx(expected[0].score, abs=0.02)


def test_a_failed_or_cancelled_question_does_not_fail_its_batch(batcher, reader):
    first, failed = submit_question(batcher, WHO), submit_question(batcher, " ")
    cancelled, last = submit_question(batcher, WHO, is_cancelled=True), submit_question(batcher, WHEN)
    reader.blocked_questions.clear()
    assert [future.result()[0].text for future in (first, last)] == ["Marta Lindqvist", "1931"]
    assert isinstance(failed.exception(), InputError)
    assert isinstance(cancelled.exception(), CancelledError)


def test_closing_cancels_running_and_queued_questions(batcher, reader):
    queued = submit_question(batcher, WHO)
    batcher.close()
    assert isinstance(queued.exception(), CancelledError)
    assert reader.batches == reader.cancelled_batches == [[BLOCKED]]


def test_inference_stops_at_each_checkpoint_and_leaves_its_documents_usable(reader):
    check_results = []
    with CANCELLATION_CHECK.set(lambda: check_results.append(False)):
        expected = reader.answer(WHO, reader.prepare(BRIDGE, lazy=True))
    assert len(check_results) >= 3  # Embedding the passage, embedding the question, and running the network.
    for index in range(len(check_results)):
        documents = reader.prepare(BRIDGE, lazy=True)
        with (
            CANCELLATION_CHECK.set(iter([*check_results[:index], True]).__next__),
            pytest.raises(CancelledError),
        ):
            reader.answer(WHO, documents)
        assert reader.answer(WHO, documents) == expected
