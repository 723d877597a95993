"""Markdown tables, and their places in the docs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Floats are shown to three decimals."""
    lines = [header, ["---"] * len(header)]
    lines += [[f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def publish(page: str, name: str, text: str) -> None:
    """Replace what stands between ``<!-- name -->`` and ``<!-- end -->`` on a page of the docs."""
    path = DOCS / page
    block = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    updated, count = block.subn(
        lambda found: f"{found[1]}{text.strip()}\n{found[2]}", path.read_text("utf-8")
    )
    if count != 1:
        raise ValueError(f"expected one place for {name} in {path}, found {count}")
    path.write_text(updated, "utf-8")
