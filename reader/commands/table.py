"""`reader table`: run a plan's experiments and tabulate them."""

import argparse
import logging
import signal
import sys
from copy import replace
from pathlib import Path

from embeddings.errors import InputError
from reader.experiments.extra_sets import REWORDED, ExtraSet, load_extra_set, load_reworded_set
from reader.experiments.options import StageOptions
from reader.experiments.output import check_earlier_results, check_output_files, write_table
from reader.experiments.plan import Options, Plan, Row, parse_plan
from reader.experiments.records import BEST, FINAL, KEPT
from reader.experiments.runs import Experiment, Run
from reader.experiments.scheduler import complete_runs
from reader.training.config import OPTION_TYPES
from reader.utils.arguments import add_option_flags, get_given_options
from reader.utils.plugins import add_plugin_flag, load_plugins

logger = logging.getLogger(__name__)

EXIT_RUNS_FAILED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PLAN [--out DIR] [--seeds N...] [--rows N...] [--no-train] [options]"
    parser.epilog = "A flag of `reader train` goes to every row that it can affect and does not define."
    add = parser.add_argument
    add("plan", metavar="PLAN", help="a TOML file (see docs/experiments.md), or - for standard input")
    add(
        "--out",
        dest="output_directory",
        type=Path,
        default=Path("runs/tables"),
        metavar="DIR",
        help="(default: %(default)s)",
    )
    add("--name", help="write NAME.csv, .md, .tex and .png (default: the plan's name)")
    add("--seeds", type=int, nargs="+", metavar="N", help="run each row with these (default: the plan's)")
    add("--rows", type=int, nargs="+", metavar="N", help="train only these rows, counted from 1")
    add("--jobs", type=int, default=1, metavar="N", help="concurrent runs (default: 1)")
    add("--no-train", action="store_true", help="only tabulate the runs that have finished")
    add("--extra-sets", nargs="*", metavar="DATA", help="also score on these (default: the plan's)")
    add("--reworded", metavar="FILE", help="ready reworded dev questions to score on")
    add("--in-domain", nargs="+", metavar="DATA", help="training data of the first of two stages")
    add("--in-domain-epochs", type=int, metavar="N", help="epochs of the first of two stages")
    add_plugin_flag(parser)
    add_option_flags(parser, *OPTION_TYPES)


def run_command(arguments: argparse.Namespace) -> int:
    if arguments.jobs < 1:
        raise InputError(f"`jobs` is {arguments.jobs}; give 1 or more")
    plan, directory = _read_plan(arguments), arguments.output_directory
    rows = [plan.get_row(number) for number in arguments.rows] if arguments.rows else plan.rows
    check_output_files(directory, plan.name)
    load_plugins(plan.plugins)
    experiment = _create_experiment(arguments, plan, trained_rows=[] if arguments.no_train else rows)
    _check_runs(experiment)
    check_earlier_results(experiment)
    experiment = replace(experiment, extra_sets=_load_extra_sets(arguments, experiment))

    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stops the jobs too.
    try:
        complete_runs(experiment, arguments.jobs)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)

    results, markdown = write_table(experiment)
    print(markdown, end="")
    failures = [(item.row, run) for item in results if item.row in rows for run in item.runs if run.error]
    for row, run in failures:
        logger.error("Row %d, seed %d failed: %s", row.number, run.seed, run.error)
    return EXIT_RUNS_FAILED if failures else 0


def _read_plan(arguments: argparse.Namespace) -> Plan:
    if arguments.plan == "-":
        plan = parse_plan(sys.stdin.buffer.read(), "standard input", arguments.name or "table")
    else:
        path = Path(arguments.plan)
        plan = parse_plan(path.read_bytes(), arguments.plan, arguments.name or path.stem)
    return replace(plan, name=arguments.name or plan.name, plugins=[*plan.plugins, *arguments.plugin])


def _create_experiment(arguments: argparse.Namespace, plan: Plan, trained_rows: list[Row]) -> Experiment:
    given = get_given_options(arguments, *OPTION_TYPES)
    if "seed" in given and arguments.seeds:
        raise InputError("both `seed` and `seeds` are given; keep one")
    seeds = [given.pop("seed")] if "seed" in given else arguments.seeds or plan.seeds
    return Experiment(
        stages=StageOptions(plan, given, _get_first_stage_options(arguments, plan)),
        seeds=list(dict.fromkeys(seeds)),
        trained_rows={row.number for row in trained_rows},
        directory=arguments.output_directory.resolve(),
    )


def _get_first_stage_options(arguments: argparse.Namespace, plan: Plan) -> Options:
    options = {
        "train": arguments.in_domain and tuple(arguments.in_domain),
        "epochs": arguments.in_domain_epochs,
    }
    given = {name: value for name, value in options.items() if value is not None}
    if given and (plan.first_stage is None or "init" in arguments):
        raise InputError("no first stage is trained here; omit `in_domain` and `in_domain_epochs`")
    return given


def _load_extra_sets(arguments: argparse.Namespace, experiment: Experiment) -> list[ExtraSet]:
    plan = experiment.plan
    options = {**plan.defaults, **experiment.stages.given}
    sources = plan.extra_sets if arguments.extra_sets is None else arguments.extra_sets
    sets = [load_extra_set(source, options) for source in sources]
    if arguments.reworded:
        sets.append(load_extra_set(arguments.reworded, options, REWORDED))
    elif count := plan.reworded_questions:
        sets.append(load_reworded_set(options, count, experiment.directory, create=not arguments.no_train))
    names = [*(extra_set.name for extra_set in sets), KEPT, FINAL, BEST, "paper"]  # Each has an _f1 column.
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"the name {repeated[0]!r} of an extra set is already in use; rename the file")
    return sets


def _check_runs(experiment: Experiment) -> None:
    """Refuse in one line a wrong flag that prevents every run, and warn about a flag that rows ignore."""
    runs = experiment.get_run_statuses()
    selected = [run for run in runs if run.row.number in experiment.trained_rows and not run.skip_reason]
    if selected and all(run.input_error for run in selected):
        raise InputError(selected[0].input_error)
    for name, value in experiment.stages.given.items():
        overriding_rows = {
            str(run.row.number): None for run in selected if run.row.flags.get(name, value) != value
        }
        affects_rewording = experiment.plan.reworded_questions and name in ("translator", "pivots", "hops")
        if overriding_rows:
            logger.warning(
                "`%s` does not apply to the rows that it defines: %s", name, ", ".join(overriding_rows)
            )
        elif not affects_rewording and not any(_may_use_option(run, name) for run in runs):
            logger.warning("`%s` cannot affect any row, and is ignored", name)


def _may_use_option(run: Run, name: str) -> bool:
    return not run.last or any(name in stage.options for stage in (run.first, run.last) if stage)
