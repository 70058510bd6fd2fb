import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from copy import replace
from functools import partial

import pytest
from waitress import wasyncore

from embeddings.cancellation import raise_if_cancelled
from reader import Reader
from reader.commands import main
from reader.web.app import create_app
from reader.web.server import create_server
from reader.web.service import AnswerService

TIMEOUT_SECONDS = 120


class InstrumentedReader(Reader):
    """The real reader. It records its batches, and can block them or override their scores."""

    def reset_instrumentation(self):
        self.batches, self.cancelled_batches = [], []
        self.blocked_questions, self.score = set(), None

    def answer_many(self, pairs, *arguments, **options):
        questions = [question for question, _ in pairs]
        self.batches.append(questions)
        try:
            while self.blocked_questions.intersection(questions):
                raise_if_cancelled()
                time.sleep(0.01)
        except Exception:
            self.cancelled_batches.append(questions)
            raise
        results = super().answer_many(pairs, *arguments, **options)
        if self.score is None:
            return results
        return [[replace(answer, score=self.score) for answer in answers] for answers in results]


@pytest.fixture(scope="session")
def instrumented_reader(shared_reader):
    loaded = InstrumentedReader(shared_reader.model)
    loaded.reset_instrumentation()
    return loaded


@pytest.fixture
def reader(instrumented_reader):
    instrumented_reader.reset_instrumentation()
    yield instrumented_reader
    instrumented_reader.reset_instrumentation()


@pytest.fixture
def client(reader):
    with closing(AnswerService(reader, shortlist=None)) as service:
        yield create_app(service, ["Reader.test"]).test_client()


@pytest.fixture(scope="session")
def wait_until():
    def poll_condition(condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, "the condition did not become true"
            time.sleep(0.01)

    return poll_condition


@pytest.fixture(scope="session")
def run_server(instrumented_reader):
    """A context that runs `reader serve` with the shared reader in a thread, and yields its port."""

    @contextmanager
    def run_command(*arguments):
        server_future, started = Future(), threading.Event()

        def record_server(*server_arguments):
            server_future.set_result(create_server(*server_arguments))
            started.set()
            return server_future.result()

        with ThreadPoolExecutor(1) as executor:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(Reader, "load", lambda *_, **__: instrumented_reader)
                patch.setattr("reader.commands.serve.create_server", record_server)
                exit_status = executor.submit(main, ["serve", *map(str, arguments), "--port", "0"])
                exit_status.add_done_callback(lambda _: started.set())
                started.wait()
            assert server_future.done(), exit_status.result()
            server = server_future.result()
            try:
                yield int(server.effective_port)
            finally:
                server.task_dispatcher.shutdown()
                server.trigger.pull_trigger(partial(wasyncore.close_all, server._map))
        assert exit_status.result() == 0

    return run_command
