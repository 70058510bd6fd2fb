"""The description of a model: all that its network, its files and its span search depend on."""

from dataclasses import dataclass
from typing import Any, Literal

from embeddings.errors import InputError
from reader.utils.arguments import check_options, define_option

DEFAULT_MAX_ANSWER_TOKENS = 30
MAX_ANSWER_TOKENS_LIMIT = 512
_EMBEDDING, _NETWORK, _WINDOWS = "embedding", "network", "windows and answers"


@dataclass(frozen=True, kw_only=True)
class RescorerConfig:
    """A question-answering transformer that rereads the best sentences, and how the two stages combine.

    The defaults are round priors, which `fit_rescorer` moves as far as its examples warrant.
    """

    source: str
    revision: str | None
    digest: str
    threshold: float = 0.85
    """A question is rescored if the first stage's best score is lower."""
    first_stage_weight: float = 0.35
    """The first stage's fraction of the logits in which a rescored span is searched."""
    calibration: tuple[float, ...] = (0.2, 0.05, 0.2, 0.05, 0.3)
    """The weights of the logistic regression from `RescoredSpans.features` to scores."""

    def __post_init__(self) -> None:
        if not (
            0 <= self.threshold <= 1 and 0 <= self.first_stage_weight <= 1 and len(self.calibration) == 5
        ):
            raise ValueError(
                "the rescorer needs a threshold and a weight from 0 to 1, and 5 calibration weights"
            )


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """A stored model lists every field, so a new default never changes what it means."""

    embedding: str = define_option(
        "distilbert",
        "random, glove, distilbert, a plug-in, or a transformer's hub id or directory; A+B concatenates",
        "NAME",
        group=_EMBEDDING,
    )
    tokenizer: Literal["words", "wordpiece"] = define_option(
        "wordpiece", "words is the default without an encoder, which brings its own pieces", group=_EMBEDDING
    )
    layer: tuple[int, ...] = define_option(
        (),
        "the encoder's layer to read (default: its last); several are mixed with learnt weights",
        "N",
        group=_EMBEDDING,
        limits=(0, 1000),
    )

    architecture: Literal["bilstm", "transformer"] = define_option(
        "bilstm", "transformer fine-tunes the encoder itself", group=_NETWORK
    )
    depth: int = define_option(
        1, "passage BiLSTM layers, with attention between them", "N", group=_NETWORK, limits=(1, 8)
    )
    hidden: int = define_option(
        256, "units in each direction of each BiLSTM", "N", group=_NETWORK, limits=(8, 2048)
    )
    alignment: Literal["attention", "none"] = define_option(
        "attention", "whether each passage token attends to the question", group=_NETWORK
    )
    question_pooling: Literal["attention", "mean"] = define_option(
        "attention", "how the question's tokens become one vector", group=_NETWORK
    )
    match_features: bool = define_option(
        True, "give each passage token its exact and soft matches with the question", group=_NETWORK
    )

    window: int = define_option(
        384, "most tokens of a passage read at once", "N", group=_WINDOWS, limits=(8, 8192)
    )
    stride: int = define_option(
        128, "tokens that adjacent windows share", "N", group=_WINDOWS, limits=(0, 10**6)
    )
    max_answer_tokens: int | None = define_option(
        None,
        "the longest answer (default: from the training answers; 15 for the paper recipe)",
        "N",
        group=_WINDOWS,
        limits=(1, MAX_ANSWER_TOKENS_LIMIT),
    )

    standardize: bool = True
    """Whether each dimension of an encoder's output has mean 0 and deviation 1."""
    passage_input: Literal["projected", "concatenated"] = "projected"
    """Whether the passage BiLSTM reads a narrow projection, or [passage; aligned question] in full."""
    shared_pooling: bool = False
    """Whether the start and the end are scored against the same pooled question."""
    span_search: Literal["joint", "start_first"] = "joint"

    embedding_parts: tuple[dict[str, Any], ...] = ()
    """Each part's registered `name` and `config`. An encoder's has its source, revision and digest."""
    transformer: dict[str, Any] | None = None
    """A fine-tuned transformer's own configuration."""
    calibration: tuple[float, ...] | None = None
    """The weights of the logistic regression that turns logits into scores."""
    rescorer: RescorerConfig | None = None

    def __post_init__(self) -> None:
        check_options(self)
        if self.stride >= self.window - 2:
            raise InputError(
                f"`stride` {self.stride} leaves no new text in a `window` of {self.window}; "
                f"make the stride less than {self.window - 2} or the window larger"
            )
