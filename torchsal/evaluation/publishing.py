"""Putting a new report in the place of an earlier one."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from torchsal.data.files.folders import locked
from torchsal.data.files.results import OVERWRITE, Origin, Results, digest
from torchsal.data.pairs import Pair
from torchsal.evaluation.report import report_files
from torchsal.evaluation.tables import TABLES

JOB = "report"
STAGE = ".partial-report"


def report_origin(sets: Sequence[Sequence[Pair]]) -> Origin:
    """A report's inputs are its sets, whatever the methods."""
    files = ([path for pair in pairs for path in (pair.image, pair.mask) if path] for pairs in sets)
    return Origin(JOB, frozenset(digest(*paths) for paths in files))


def check_replaceable(
    out: Path, folders: Sequence[str], methods: Sequence[str], origin: Origin, advice: str = OVERWRITE
) -> None:
    """Refuse to lose a file in the way, or the report of a set that is not scored again."""
    results = Results(out)
    names = [Path(folder, name).as_posix() for folder in folders for name in report_files(methods)]
    for name in dict.fromkeys([*TABLES, *names, *_earlier_report(results)]):
        results.check(name, origin, advice)


@contextmanager
def staged(
    out: Path, folders: Sequence[str], methods: Sequence[str], origin: Origin, overwrite: bool
) -> Iterator[None]:
    """What the block writes under ``out / STAGE`` replaces all of the earlier report, if it succeeds."""
    stage = out / STAGE
    with locked(out):
        for folder in (out / name for name in folders):
            if folder.exists() and not folder.is_dir():
                raise NotADirectoryError(f"expected a folder to write to, but {folder} is a file")
        if not overwrite:
            check_replaceable(out, folders, methods, origin)
        shutil.rmtree(stage, ignore_errors=True)  # left by a run that was killed
        stage.mkdir()
        try:
            yield
            if not overwrite:  # scoring can take hours, in which a table may be edited
                check_replaceable(out, folders, methods, origin)
            _publish(stage, Results(out), origin)
        finally:
            shutil.rmtree(stage, ignore_errors=True)


def _publish(stage: Path, results: Results, origin: Origin) -> None:
    new = sorted(path.relative_to(stage).as_posix() for path in stage.rglob("*") if path.is_file())
    for name in _earlier_report(results) - set(new):
        (results.folder / name).unlink()
        with suppress(OSError):  # a set's folder goes with its last file
            (results.folder / name).parent.rmdir()
    for name in new:
        with results.writing(name, origin) as temporary:
            shutil.move(stage / name, temporary)


def _earlier_report(results: Results) -> set[str]:
    return {name for name in results.entries if (origin := results.origin(name)) and origin.job == JOB}
