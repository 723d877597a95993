"""One table of methods by sets, as Markdown and as LaTeX."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from torchsal.metrics import SCORES

type Scores = Mapping[str, Mapping[str, Mapping[str, float]]]  # by set, by method, by key

TABLES = ("table.md", "table.tex")
USUAL_KEYS = ("max_f", "mae", "s_measure", "max_e", "weighted_f")
DECIMALS = 3
LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # after \\, they would be its arguments
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
)


def write_tables(out: Path, scores: Scores, keys: Sequence[str]) -> None:
    """Write ``TABLES``, with a row for each method and a column for each set and key."""
    for name, text in zip(TABLES, (markdown(scores, keys), latex(scores, keys)), strict=True):
        (out / name).write_text(text, encoding="utf-8", errors="backslashreplace")


def markdown(scores: Scores, keys: Sequence[str]) -> str:
    """A pipe table."""
    headings = [_heading(key, " \N{UPWARDS ARROW}", " \N{DOWNWARDS ARROW}") for key in keys]
    rows = [
        ["method", *(f"{_markdown_text(name)} {heading}" for name in scores for heading in headings)],
        ["---", *["---:"] * (len(scores) * len(keys))],
        *([_markdown_text(method), *cells] for method, cells in _rows(scores, keys, "**{}**")),
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def latex(scores: Scores, keys: Sequence[str]) -> str:
    """A ``tabular`` that needs no package."""
    names = ["", *(rf"\multicolumn{{{len(keys)}}}{{c}}{{{_latex_text(name)}}}" for name in scores)]
    headings = ["Method", *[_heading(key, r" $\uparrow$", r" $\downarrow$") for key in keys] * len(scores)]
    body = [[_latex_text(method), *cells] for method, cells in _rows(scores, keys, r"\textbf{{{}}}")]
    lines = [rf"\begin{{tabular}}{{l{('|' + 'c' * len(keys)) * len(scores)}}}", r"\hline"]
    for rows in ([names, headings], body):
        lines += [*(rf"{' & '.join(row)} \\" for row in rows), r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _rows(scores: Scores, keys: Sequence[str], bold: str) -> Iterator[tuple[str, list[str]]]:
    """Each method's cells. All that are best as printed are bold, if there is anything to compare."""
    columns = []
    for methods in scores.values():
        for key in keys:
            cells = [f"{each[key]:.{DECIMALS}f}" for each in methods.values()]
            best = max(cells, key=lambda cell: SCORES[key].merit(float(cell)))
            ranked = len(cells) > 1 and SCORES[key].higher_is_better is not None
            columns.append([bold.format(cell) if ranked and cell == best else cell for cell in cells])
    for method, *cells in zip(next(iter(scores.values())), *columns, strict=True):
        yield method, cells


def _heading(key: str, up: str, down: str) -> str:
    return SCORES[key].heading + {True: up, False: down, None: ""}[SCORES[key].higher_is_better]


def _markdown_text(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]|~$@:]", r"\\\g<0>", " ".join(text.split()))
    return html.escape(escaped, quote=False)


def _latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", " ".join(text.split()).translate(LATEX_ESCAPES))  # -- would be a dash
