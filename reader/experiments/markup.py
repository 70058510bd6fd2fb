"""A table as Markdown and as LaTeX. Users' labels stay text in both."""

import re

from reader.experiments.layout import Grid, TableLayout
from reader.utils.terminal import replace_control_characters

MARKDOWN_SIGNATURE = "![F1 of each row]("
LATEX_SIGNATURE = "% Written by reader table."

_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&$~]|(?<!\w)_|_(?!\w)")
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*`"}  # Syntax after \\, or part of a ligature.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
        "\ufffd": "?",
    }
)


def format_markdown(layout: TableLayout, plot_name: str) -> str:
    sections = [f"## {_escape_markdown(layout.title)}", *map(_format_markdown_grid, layout.grids)]
    sections += map(_escape_markdown, layout.paragraphs)
    sections.append("\n".join(f"- {_escape_markdown(note)}" for note in layout.notes))
    sections.append(f"{MARKDOWN_SIGNATURE}{plot_name})")
    return "\n\n".join(filter(None, sections)) + "\n"


def format_latex(layout: TableLayout, name: str) -> str:
    """Return a float to `\\input`. The notes are inside it, so that it cannot be used without them."""
    lines = [
        rf"{LATEX_SIGNATURE} Needs \usepackage{{booktabs,graphicx}}.",
        r"\begin{table*}",
        r"\centering\small",
        rf"\caption{{{_escape_latex(layout.title)}}}\label{{tab:{name}}}",
        *(line for grid in layout.grids for line in _format_latex_grid(grid)),
        r"\raggedright\footnotesize",
        *(rf"{_escape_latex(text)}\par" for text in (*layout.paragraphs, *layout.notes)),
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _format_markdown_grid(grid: Grid) -> str:
    lines = [grid[0], ["---"] * len(grid[0]), *grid[1:]]
    return "\n".join(f"| {' | '.join(map(_escape_markdown, line))} |" for line in lines)


def _format_latex_grid(grid: Grid) -> list[str]:
    header, *body = (" & ".join(map(_escape_latex, line)) + r" \\" for line in grid)
    return [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{r{'l' * (len(grid[0]) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}}\par\medskip",
    ]


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", _normalize_text(text))


def _escape_latex(text: str) -> str:
    # TeX would join a flag's two hyphens into a dash.
    return re.sub(r"-(?=-)", "-{}", _normalize_text(text).translate(_LATEX_ESCAPES))


def _normalize_text(text: str) -> str:
    return replace_control_characters(" ".join(text.split()))
