"""One self-contained HTML page: the charts, and every error in its passage."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from augmentation.sentences import find_enclosing_sentences
from reader.data.schema import Span
from reader.evaluation import text_output
from reader.evaluation.error_analysis import assign_groups, classify_error, find_prediction_span
from reader.evaluation.metrics import ExampleScore
from reader.evaluation.summary import Summary, SystemOutput, is_better
from reader.utils.filesystem import write_text


def write_report(path: Path, summary: Summary, data_name: str) -> None:
    environment = Environment(
        loader=PackageLoader("reader.evaluation", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html").render(
        summary=summary, data_name=data_name, text=text_output, questions=_serialize_questions(summary)
    )
    write_text(path, page)


def _serialize_questions(summary: Summary) -> dict[str, Any]:
    """Return what the page's script lists: each question that some system got wrong.

    System 0 is the evaluated one, and system 1 the baseline. Each passage is stored once.
    """
    systems, score_lists = [summary.system], [summary.scores]
    if summary.baseline:
        systems.append(summary.baseline.system)
        score_lists.append(summary.baseline.scores)
    index_by_passage: dict[str, int] = {}
    questions = []
    for scores in zip(*score_lists, strict=True):
        if all(score.exact_match for score in scores):
            continue
        example, score, other_score = scores[0].example, scores[0], scores[-1]
        predictions = list(map(_serialize_prediction, scores, systems, strict=True))
        spans = [
            *example.spans[:1],
            *(prediction["span"] for prediction in predictions if prediction["span"]),
        ]
        questions.append(
            {
                "id": example.id,
                "text": example.question,
                "groups": [f"{key}:{group.name}" for key, group in assign_groups(example).items()],
                "golds": list(dict.fromkeys(example.answers)),
                "goldSpans": example.spans,
                "predictions": predictions,
                "winner": 0
                if is_better(score, other_score)
                else 1
                if is_better(other_score, score)
                else None,
                "passage": index_by_passage.setdefault(example.context, len(index_by_passage)),
                "excerpts": _find_excerpts(example.context, spans),
            }
        )
    return {"passages": list(index_by_passage), "questions": questions}


def _serialize_prediction(score: ExampleScore, system: SystemOutput) -> dict[str, Any]:
    text, answer = score.prediction or "", system.answers.get(score.example.id)
    return {
        "text": text,
        "kind": classify_error(score),
        "f1": round(100 * score.f1),
        "score": round(answer.score, 3) if answer else None,
        "span": (answer.start, answer.end) if answer and text else find_prediction_span(text, score.example),
    }


def _find_excerpts(context: str, spans: list[Span]) -> list[Span]:
    """Return the sentences that contain `spans`, in order, with adjacent ones merged."""
    excerpts: list[Span] = []
    for start, end in sorted(find_enclosing_sentences(context, *span) for span in spans):
        if excerpts and not context[excerpts[-1][1] : start].strip():
            start, previous_end = excerpts.pop()
            end = max(end, previous_end)
        excerpts.append((start, end))
    return excerpts
