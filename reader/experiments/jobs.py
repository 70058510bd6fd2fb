"""`reader` commands run as subprocesses, each at most once however many tables request it."""

import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from reader.data.sources import compute_content_digest, find_files
from reader.utils.filesystem import write_text

logger = logging.getLogger(__name__)

_CHECKOUT = Path(__file__).parents[2]
_POLL_SECONDS = 0.1
RETRY_SECONDS = 1.0


@dataclass(frozen=True)
class Job:
    """A command, and the files whose existence means that it has finished."""

    arguments: tuple[str, ...]
    outputs: tuple[Path, ...]
    log_path: Path
    run_lock_path: Path | None = None
    """The lock that the command holds itself. A trainer keeps it when it outlives its table."""
    prints_output: bool = False
    """The command does not write its first output, but prints it as one line of JSON."""
    data: Sequence[str] = ()
    data_digests: Sequence[str] = ()
    """The content of `data` that the outputs are named after. A trainer checks its own data."""
    stale_paths: Sequence[Path] = ()
    """Files computed from an earlier attempt's outputs, which a new attempt deletes."""

    @property
    def is_finished(self) -> bool:
        return all(path.exists() for path in self.outputs)

    def read_attempt(self) -> dict[str, str]:
        """Return the `commit` of the latest attempt, and its `error` if it failed."""
        path = self.log_path.with_suffix(".json")
        return json.loads(path.read_bytes()) if path.exists() else {}

    def read_error(self) -> str:
        return self.read_attempt().get("error", "")

    def write_attempt(self, **attempt: str) -> None:
        write_text(self.log_path.with_suffix(".json"), json.dumps(attempt) + "\n")


class JobRunner:
    """Runs jobs from several threads. A job that `stop_event` terminates resumes in the next call."""

    def __init__(self, concurrency: int) -> None:
        self.stop_event = threading.Event()
        self._concurrency = concurrency
        self._commit = get_commit()

    def run_job(self, job: Job) -> None:
        """Run `job`, or wait for another process that runs it, and take over if that one stops early."""
        job.log_path.parent.mkdir(parents=True, exist_ok=True)
        is_waiting = False
        while not self.stop_event.is_set():
            try:
                with FileLock(job.log_path.with_suffix(".lock"), blocking=False):
                    if not job.is_finished:
                        self._attempt_job(job)
                    return
            except Timeout:
                if not is_waiting:
                    logger.info("Waiting for another process to finish %s", job.log_path.stem)
                is_waiting = True
                self.stop_event.wait(RETRY_SECONDS)

    def _attempt_job(self, job: Job) -> None:
        _check_run_lock(job)
        for path in job.stale_paths:
            path.unlink(missing_ok=True)
        job.write_attempt(commit=self._commit)
        exit_status, lines = self._execute_command(job)
        error = ""
        if job.data and compute_data_digests(job.data) != list(job.data_digests):
            job.outputs[-1].unlink(missing_ok=True)
            error = f"{' '.join(job.data)} changed while the table ran; run the command again"
        elif job.prints_output and exit_status == 0:
            write_text(job.outputs[0], next(line for line in reversed(lines) if line.startswith("{")) + "\n")
        # Ctrl-C reaches the subprocess too, which may exit before this process has handled the signal.
        if job.is_finished or self.stop_event.wait(_POLL_SECONDS):
            return
        _check_run_lock(job)  # Another trainer may have taken it while this one started.
        last_line = lines[-1].removeprefix("error: ") if lines and exit_status > 0 else ""
        job.write_attempt(commit=self._commit, error=error or last_line or f"exit status {exit_status}")

    def _execute_command(self, job: Job) -> tuple[int, list[str]]:
        """Return the exit status, and the lines that the command added to its log."""
        # -P keeps a directory named `reader` or `embeddings` in the working directory from being imported.
        command = [sys.executable, "-P", "-m", "reader", *job.arguments]
        environment = dict(os.environ)
        if self._concurrency > 1:
            thread_count = max(1, (os.process_cpu_count() or 1) // self._concurrency)
            environment.setdefault("OMP_NUM_THREADS", str(thread_count))
        with (
            job.log_path.open("ab") as log,
            job.log_path.open(encoding="utf-8", errors="replace", newline="") as log_reader,
        ):
            log_reader.seek(0, os.SEEK_END)
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment
            )
            chunks = []
            while process.returncode is None:
                if self.stop_event.wait(_POLL_SECONDS):
                    process.terminate()
                    process.wait()
                process.poll()
                chunks.append(log_reader.read())
                if self._concurrency == 1:  # The progress bars of several jobs would be unreadable.
                    sys.stderr.write(chunks[-1])
        return process.returncode, "".join(chunks).strip().splitlines()


def compute_data_digests(sources: Sequence[str]) -> list[str]:
    return [compute_content_digest(file.path) for file in find_files(sources)[0]]


def get_commit() -> str:
    if commit := os.environ.get("READER_COMMIT"):
        return commit
    if not (_CHECKOUT / ".git").exists():
        return "unknown"
    command = ["git", "-C", str(_CHECKOUT), "describe", "--always", "--dirty", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except OSError, subprocess.CalledProcessError:
        return "unknown"


def _check_run_lock(job: Job) -> None:
    """Raise `Timeout` if another process holds the job's run directory."""
    if job.run_lock_path and job.run_lock_path.exists():
        with FileLock(job.run_lock_path, blocking=False):
            pass
