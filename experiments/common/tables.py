"""Markdown tables, and their places in the docs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
EARLIER = " \N{DAGGER}"  # marks a row that could not be measured again


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Floats are shown to three decimals."""
    lines = [header, ["---"] * len(header)]
    lines += [[f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def publish(page: str, name: str, text: str) -> None:
    """Replace what stands between ``<!-- name -->`` and ``<!-- end -->`` on a page of the docs."""
    path = DOCS / page
    updated, count = _block(name).subn(
        lambda found: f"{found[1]}{text.strip()}\n{found[3]}", path.read_text("utf-8")
    )
    if count != 1:
        raise ValueError(f"expected one place for {name} in {path}, found {count}")
    path.write_text(updated, "utf-8")


def earlier_rows(page: str, name: str, peer: str) -> list[list[str]]:
    """The published rows of a peer that is not installed, with a mark on the cell that names it."""
    ((_, text, _),) = _block(name).findall((DOCS / page).read_text("utf-8"))
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if f"| {peer}" in line
    ]
    return [
        [cell.removesuffix(EARLIER) + EARLIER if cell.startswith(peer) else cell for cell in row]
        for row in rows
    ]


def _block(name: str) -> re.Pattern[str]:
    return re.compile(rf"(<!-- {name} -->\n)(.*?)(<!-- end -->)", re.DOTALL)
