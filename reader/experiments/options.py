"""The options that each stage of a row trains with, from the plan and the command line."""

import tempfile
from collections.abc import Collection
from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reader.experiments.plan import Options, Plan, Row
from reader.models.config import ModelConfig
from reader.models.directory import write_model_config
from reader.training.config import TrainingConfig
from reader.training.presets import list_inapplicable_options, resolve_config
from reader.utils.arguments import iterate_options
from reader.variants.settings import BACKTRANSLATION, SYNONYMS, VariantSettings

_OPTIONS_BY_TRANSFORM = {
    SYNONYMS: ("synonyms",),
    BACKTRANSLATION: ("translator", "pivots", "hops", "translate_questions"),
}
_SECOND_STAGE_OPTIONS = ("train", "backtranslate")


@dataclass(frozen=True)
class StageOptions:
    """A plan, and the options that the command line adds to it."""

    plan: Plan
    given: Options
    given_for_first_stage: Options

    @property
    def ready_first_stage(self) -> str | None:
        """The model that `init` substitutes for a first stage."""
        return None if self.plan.first_stage is None else self.given.get("init")

    @property
    def trains_first_stage(self) -> bool:
        return self.plan.first_stage is not None and not self.ready_first_stage

    def resolve_first_stage(self, row: Row, seed: int) -> tuple[Options, TrainingConfig]:
        shared = {name: value for name, value in self.given.items() if name not in _SECOND_STAGE_OPTIONS}
        options = {**self.plan.defaults, **(self.plan.first_stage or {}), **shared, "seed": seed}
        options |= {**self.given_for_first_stage, **row.first_stage_flags}
        options, config = _resolve_options(options, fixed=row.first_stage_flags)
        if row.first_stage_extra_epochs:
            config = replace(config, epochs=config.epochs + row.first_stage_extra_epochs)
            options["epochs"] = config.epochs
        return options, config

    def get_deferred_flags(self, row: Row) -> Options:
        """Return the first stage's flags if it is a ready model, since they then apply to the second."""
        return row.first_stage_flags if self.ready_first_stage else {}

    def merge_last_stage(self, row: Row) -> dict[str, Any]:
        options = {
            **self.plan.defaults,
            **row.defaults,
            **self.given,
            **row.flags,
            **self.get_deferred_flags(row),
        }
        if options.get("init") and not options.get("rescorer"):  # A table compares networks, not cascades.
            options.setdefault("rescore", False)
        return options

    def resolve_last_stage(self, row: Row, seed: int) -> tuple[Options, TrainingConfig]:
        return _resolve_options(self.merge_last_stage(row) | {"seed": seed}, fixed=row.flags)

    def resolve_second_stage(
        self, row: Row, seed: int, start: ModelConfig, start_directory: Path
    ) -> tuple[Options, TrainingConfig]:
        """`start_directory` need not exist, so that a table can be made from records alone."""
        with tempfile.TemporaryDirectory() as directory:
            write_model_config(start, Path(directory))
            options = self.merge_last_stage(row) | {"seed": seed, "init": directory}
            options, config = _resolve_options(options, fixed=row.flags)
        return options | {"init": str(start_directory)}, replace(config, init=str(start_directory))


def create_variant_settings(options: Options) -> VariantSettings:
    return VariantSettings(
        **select_options(options, [item.name for item in iterate_options(VariantSettings)])
    )


def list_unused_options(config: TrainingConfig) -> set[str]:
    """Return the options that cannot affect the run."""
    disabled = _OPTIONS_BY_TRANSFORM.keys() - config.variants.enabled_transforms
    return {
        *list_inapplicable_options(config),
        *(name for key in disabled for name in _OPTIONS_BY_TRANSFORM[key]),
    }


def select_options(options: Options, names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in names}


def _resolve_options(options: Options, *, fixed: Options) -> tuple[dict[str, Any], TrainingConfig]:
    """Drop the options that cannot affect the run, so that rows which differ only in them train once.

    An inapplicable option in `fixed` stays and is refused, since the row's label would be false without it.
    """
    structure = select_options(options, ("embedding", "architecture", "recipe", "init"))
    if options.get("glove") and not options.get("init"):
        structure.setdefault("embedding", "glove")
    probe = resolve_config(**structure)
    # The number of layers decides whether `freeze_embeddings` applies.
    model = replace(probe.model, layer=options.get("layer", probe.model.layer))
    probe = replace(probe, model=model, variants=create_variant_settings(options))
    dropped = list_unused_options(probe) - (fixed.keys() & list_inapplicable_options(probe).keys())
    used = select_options(options, options.keys() - dropped)
    return used, resolve_config(**used)
