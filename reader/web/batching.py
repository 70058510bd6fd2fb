"""One inference thread, which answers together the questions that arrived during its previous batch."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from embeddings.cancellation import CANCELLATION_CHECK, raise_if_cancelled
from reader.inference.answers import Answer
lazy from reader.asking.api import Reader, Texts


@dataclass(frozen=True, eq=False)
class _Job:
    question: str
    documents: Texts
    top_k: int
    is_cancelled: Callable[[], bool]
    future: Future[list[Answer]] = field(default_factory=Future)


class QuestionBatcher:
    """There is no batching delay: a question that finds the thread idle starts at once."""

    def __init__(self, reader: Reader, shortlist: int | None) -> None:
        self._reader, self._shortlist = reader, shortlist
        self._queue: deque[_Job] = deque()
        # One batch already uses every core, and torch keeps a thread pool for each thread that calls it.
        self._executor = ThreadPoolExecutor(max_workers=1, thread_name_prefix="inference")
        self._is_closed = False

    def submit_question(
        self, question: str, documents: Texts, top_k: int, is_cancelled: Callable[[], bool]
    ) -> Future[list[Answer]]:
        """Queue a question. Its future may raise `CancelledError` once `is_cancelled()` is true."""
        job = _Job(question, documents, top_k, is_cancelled)
        self._queue.append(job)
        self._executor.submit(self._drain_queue)
        return job.future

    def close(self) -> None:
        """Cancel all questions, and wait for the thread to end."""
        self._is_closed = True
        self._executor.shutdown()

    def _drain_queue(self) -> None:
        # `top_k` sets how many spans are searched, so mixing values would make answers depend on the batch.
        jobs_by_top_k: dict[int, list[_Job]] = {}
        for _ in range(len(self._queue)):
            job = self._queue.popleft()
            jobs_by_top_k.setdefault(job.top_k, []).append(job)
        for jobs in jobs_by_top_k.values():
            self._run_batch(jobs)

    def _run_batch(self, jobs: Sequence[_Job]) -> None:
        try:
            with CANCELLATION_CHECK.set(lambda: self._is_closed or any(job.is_cancelled() for job in jobs)):
                raise_if_cancelled()
                pairs = [(job.question, job.documents) for job in jobs]
                results = self._reader.answer_many(pairs, top_k=jobs[0].top_k, shortlist=self._shortlist)
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].future.set_exception(error)
            else:  # Bisection confines a failure or a cancellation to its own job.
                self._run_batch(jobs[: len(jobs) // 2])
                self._run_batch(jobs[len(jobs) // 2 :])
        else:
            for job, answers in zip(jobs, results, strict=True):
                job.future.set_result(answers)
