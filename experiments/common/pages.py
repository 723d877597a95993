"""The Python examples of a page of the docs."""

import re
import runpy
from pathlib import Path
from typing import Any


def examples(page: Path) -> str:
    """All of them as one program, since each may use what the earlier ones made."""
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE))


def run(program: str) -> dict[str, Any]:
    """Run examples in the current folder, and return the names that they define."""
    script = Path("example.py").absolute()  # TorchScript needs the source in a file
    script.write_text(program, "utf-8")
    return runpy.run_path(str(script), run_name="example")
