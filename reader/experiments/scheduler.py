"""Running a table's unfinished jobs, with their progress."""

import logging
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import datetime, timedelta
from pathlib import Path
from statistics import fmean

from reader.experiments.jobs import JobRunner
from reader.experiments.runs import Experiment, Run

logger = logging.getLogger(__name__)


def complete_runs(experiment: Experiment, concurrency: int) -> None:
    """Attempt each unfinished job of `experiment.trained_rows` once.

    The jobs are listed again whenever one ends, so that a job is named after the data that it will read.
    """
    attempted_logs: set[Path] = set()
    start_times: dict[Future[None], float] = {}
    durations: list[float] = []
    runs = experiment.get_run_statuses()
    runner = JobRunner(
        min(concurrency, _count_jobs(_select_unfinished_runs(experiment, runs), attempted_logs))
    )
    with ThreadPoolExecutor(concurrency) as pool:
        try:
            while True:
                unfinished = _select_unfinished_runs(experiment, runs)
                run = next((run for run in unfinished if run.jobs[0].log_path not in attempted_logs), None)
                if run and len(start_times) < concurrency:
                    job, job_count = (
                        run.jobs[0],
                        len(attempted_logs) + _count_jobs(unfinished, attempted_logs),
                    )
                    attempted_logs.add(job.log_path)
                    logger.info(
                        f"Run {len(attempted_logs)} of {job_count}: {job.arguments[0]} row {run.row.number} "
                        f"({run.row.label}), seed {run.seed}; log {job.log_path}"
                        + _format_finish_time(durations, runs, job_count - len(durations), concurrency)
                    )
                    start_times[pool.submit(runner.run_job, job)] = time.monotonic()
                elif start_times:
                    for future in wait(start_times, return_when=FIRST_COMPLETED).done:
                        future.result()
                        durations.append(time.monotonic() - start_times.pop(future))
                    runs = experiment.get_run_statuses()
                else:
                    return
        finally:
            runner.stop_event.set()


def _select_unfinished_runs(experiment: Experiment, runs: list[Run]) -> list[Run]:
    return [run for run in runs if run.jobs and run.row.number in experiment.trained_rows]


def _count_jobs(runs: list[Run], attempted_logs: set[Path]) -> int:
    """Count the jobs that have not started, apart from those that follow a failure in this call."""
    unblocked_runs = (
        run for run in runs if not (run.jobs[0].log_path in attempted_logs and run.jobs[0].read_error())
    )
    return len({job.log_path for run in unblocked_runs for job in run.jobs} - attempted_logs)


def _format_finish_time(durations: list[float], runs: list[Run], job_count: int, concurrency: int) -> str:
    """Estimate from this call's jobs, or before the first of them ends, from the table's earlier runs."""
    records = [run.record for run in runs if run.record]
    durations = durations or [record.result["seconds"] for record in records if "seconds" in record.result]
    if not durations:
        return ""
    remaining = timedelta(seconds=round(fmean(durations) * max(1, job_count / concurrency)))
    return f"; the table should finish in about {remaining}, at {datetime.now() + remaining:%a %H:%M}"
