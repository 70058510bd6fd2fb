"""The configuration of a run: the model to build, and how to train it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from embeddings.options import NumericsName
from reader.data.schema import Example
from reader.models.config import ModelConfig
from reader.utils.arguments import check_options, define_option, iterate_options
from reader.variants.settings import VariantSettings

_DATA, _START, _OPTIMIZATION, _HARDWARE = "data", "starting point", "optimization", "hardware"


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """The defaults are the `fast` recipe's. `presets.resolve_config` applies the others."""

    model: ModelConfig = field(default_factory=ModelConfig)
    variants: VariantSettings = field(default_factory=VariantSettings)

    train: tuple[str | Example, ...] = define_option(
        ("squad-train",), "files, directories or dataset names to train on", "DATA", group=_DATA
    )
    dev: tuple[str | Example, ...] = define_option(
        (),
        "data scored after each epoch (default: squad-dev for squad-train, else held out of --train)",
        "DATA",
        group=_DATA,
    )
    columns: tuple[str, ...] = define_option(
        (), "the data's own names for question, context and answer", "FIELD=NAME", group=_DATA
    )
    blank_is_impossible: bool = define_option(
        False, "a question with no answer is unanswerable, not unlabelled", group=_DATA
    )
    limit: int | None = define_option(
        None, "train on about N questions, in whole passages", "N", group=_DATA, limits=(1, 10**9)
    )
    negatives: float = define_option(
        0.1,
        "fraction of questions also asked of a passage without their answer",
        "P",
        group=_DATA,
        limits=(0, 1),
    )

    variant_sampling: Literal["one", "all"] = define_option(
        "one", "the forms of each example, original or variant, that an epoch trains on", group="augmentation"
    )

    recipe: Literal["fast", "paper"] = define_option(
        "fast", "the network and the defaults of the other flags", group=_START
    )
    init: str | None = define_option(
        None, "continue from bundled, a run's directory, or a hub QA model", "MODEL", group=_START
    )
    reinit_layers: int = define_option(
        0, "top layers of a transformer to reinitialize", "N", group=_START, limits=(0, 1000)
    )
    teacher: str | None = define_option(
        None, "a QA model whose start and end distributions are learnt too", "MODEL", group=_START
    )

    rescorer: str | None = define_option(
        None,
        "a QA transformer that rereads the best sentences when the model is unsure",
        "MODEL",
        group=_START,
    )
    rescore: bool = define_option(False, "keep the rescorer of --init (default: if it has one)", group=_START)

    glove: str | None = define_option(
        None,
        "word vectors as text, .gz or .zip (default: GloVe 6B 300d, downloaded)",
        "FILE",
        group="embedding",
    )
    vocabulary: int = define_option(
        30_000,
        "most frequent words that get a trained vector",
        "N",
        group="embedding",
        limits=(1, 10_000_000),
    )
    freeze_embeddings: bool = define_option(False, "do not train the embedding's weights", group="embedding")

    epochs: int = define_option(
        2, "passes over the training data", "N", group=_OPTIMIZATION, limits=(1, 10_000)
    )
    batch_size: int = define_option(
        48, "questions in a step, over all processes", "N", group=_OPTIMIZATION, limits=(1, 100_000)
    )
    learning_rate: float = define_option(
        2e-3, "AdamW's peak learning rate", "RATE", group=_OPTIMIZATION, limits=(0, 1)
    )
    schedule: Literal["linear", "constant"] = define_option(
        "linear", "linear warms up, then decays to zero", group=_OPTIMIZATION
    )
    weight_decay: float = define_option(
        0.05, "AdamW's weight decay", "RATE", group=_OPTIMIZATION, limits=(0, 1)
    )
    beta2: float = define_option(
        0.98, "AdamW's decay of squared gradients", "RATE", group=_OPTIMIZATION, limits=(0, 0.99999)
    )
    clip: float = define_option(
        2.0, "largest gradient norm", "NORM", group=_OPTIMIZATION, limits=(0.001, 10**6)
    )
    dropout: float = define_option(
        0.1, "dropout in the BiLSTM reader", "P", group=_OPTIMIZATION, limits=(0, 0.9)
    )
    patience: int = define_option(
        0,
        "stop after N epochs without a better dev F1; 0 never does",
        "N",
        group=_OPTIMIZATION,
        limits=(0, 10_000),
    )
    keep: Literal["best", "last", "last-unless-worse"] = define_option(
        "best",
        "the epoch to keep; with --init, last-unless-worse, which falls back to the start",
        group=_OPTIMIZATION,
    )

    numerics: NumericsName = define_option(
        "auto", "the number format; auto suits the machine", group=_HARDWARE
    )
    device: str = define_option(
        "auto", "cpu, cuda, cuda:N or mps; auto is CUDA or the CPU", "NAME", group=_HARDWARE
    )

    def __post_init__(self) -> None:
        check_options(self)

    def get_options(self) -> dict[str, Any]:
        """Return the value of every option by name, whichever of the three records holds it."""
        return {
            option.name: getattr(record, option.name)
            for record in (self, self.model, self.variants)
            for option in iterate_options(type(record))
        }


OPTION_TYPES = (TrainingConfig, ModelConfig, VariantSettings)
"""Their options are the flags of `reader train` and the keywords of `train_reader`."""
