"""Who owns a result.

A command replaces only its own unchanged result of the same job for the same input. To tell, it notes each
file that it writes in a hidden ledger in the output folder. Inputs and results are known by their contents,
so either may move. Lines are only ever added, so that several processes can share a folder.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from torchsal.data.files.atomic import atomic_write

LEDGER = ".torchsal-results"
NO_PHOTOS = ("map", "mask", "overlay", "report")  # unlike a crop or a cut-out, which may be worked on further
OVERWRITE = "choose another output, or pass --overwrite"


class Origin(NamedTuple):
    """What a result was made by and from."""

    job: str  # the kind of result, whatever the model and its settings
    inputs: frozenset[str] = frozenset()  # their digests

    def covers(self, earlier: Origin | None) -> bool:
        """Whether this makes all of that again."""
        return earlier is not None and earlier.job == self.job and earlier.inputs <= self.inputs


def digest(*paths: Path) -> str:
    """What identifies the contents of some files."""
    total = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:32]


class Results:
    """The results in one folder, each under its path from there."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def entries(self) -> dict[str, list[tuple[str, Origin]]]:
        """For each name the latest digest, and the one before, as a run may be killed before it replaces."""
        found: dict[str, list[tuple[str, Origin]]] = {}
        ledger = self.folder / LEDGER
        for line in ledger.read_bytes().splitlines() if ledger.is_file() else []:
            with suppress(ValueError, TypeError):  # a line that was cut short
                name, contents, job, inputs = json.loads(line)
                if not (Path(name).anchor or ".." in Path(name).parts):
                    found[name] = [(contents, Origin(job, frozenset(inputs))), *found.get(name, [])[:1]]
        return found

    def origin(self, name: str) -> Origin | None:
        """That of a file which is just as it was written, and otherwise None."""
        if name not in self.entries or not (self.folder / name).is_file():
            return None
        now = digest(self.folder / name)
        return next((origin for contents, origin in self.entries[name] if contents == now), None)

    def last_origin(self, name: str) -> Origin | None:
        """The same, but also for a file that has been edited since."""
        return self.origin(name) or (self.entries[name][0][1] if name in self.entries else None)

    def check(self, name: str, new: Origin, advice: str = OVERWRITE) -> None:
        """Refuse to replace a file, unless it is an unchanged result that ``new`` makes again."""
        if not (self.folder / name).exists() or new.covers(earlier := self.origin(name)):
            return
        if earlier is None:
            edited = name in self.entries
            reason = "has changed since torchsal wrote it" if edited else "exists and is no known result"
        elif earlier.job != new.job:
            reason = f"is the result of another job ({earlier.job})"
        else:
            reason = "was made from another input"
        raise FileExistsError(f"{self.folder / name} {reason}; {advice}")

    @contextmanager
    def writing(self, name: str, origin: Origin) -> Iterator[Path]:
        """``atomic_write`` for a result. It is noted first, so that no kill leaves it without an owner."""
        with atomic_write(self.folder / name) as temporary:
            yield temporary
            entry, earlier = (digest(temporary), origin), self.entries.get(name, [])[:1]
            if [entry] != earlier:
                line = json.dumps([name, entry[0], origin.job, sorted(origin.inputs)])
                with (self.folder / LEDGER).open("ab") as file:
                    file.write(f"\n{line}".encode())  # which also ends a line that was cut short
                self.entries[name] = [entry, *earlier]
