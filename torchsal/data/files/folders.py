"""Output folders: one writer at a time, and no file of someone else's replaced."""

import errno
import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from torchsal.data.files.atomic import atomic_write

LOCK = ".lock"  # the system holds the lock and drops it when its process ends, so the file may stay
STAGE = ".partial-report"
MANIFEST = ".report.json"  # the hash of each file that a report has put in this folder
# What version 0.1.0 wrote, without a manifest.
UNLISTED = re.compile(
    r"metrics\.json|(per_image|curves)\.csv|(pr|roc|f)_curve\.png|best_worst(_\d+_[A-Za-z0-9-]*)?\.png"
)


@contextmanager
def locked(folder: Path, advice: str = "") -> Iterator[None]:
    """Make the folder and be its only writer. A full disk is reported with its name and ``advice``."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"expected a folder to write to, but {folder} is a file")
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / LOCK, timeout=0))
        except Timeout:
            raise FileExistsError(f"{folder} is in use by another run: choose another folder") from None
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            message = (
                f"cannot write to {error.filename or folder} ({error.strerror}): free some space{advice}"
            )
            raise OSError(message) from error


def save_whole(record: Any, path: Path) -> None:
    """``torch.save``, whole or not at all. By itself, it turns a full disk into an obscure RuntimeError."""
    encoded = BytesIO()
    torch.save(record, encoded)
    with atomic_write(path) as temporary:
        try:
            temporary.write_bytes(encoded.getbuffer())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None


def check_replaceable(folder: Path, names: Iterable[str]) -> None:
    """Refuse to write these files where one exists that is not an earlier report's, as it was written."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"expected a folder to write to, but {folder} is a file")
    ours = _reported(folder)
    for name in names:
        if (folder / name).exists() and name not in ours:
            raise FileExistsError(
                f"{folder / name} exists and was not written by torchsal, or has been edited since;"
                " choose another output, or pass --overwrite"
            )


@contextmanager
def staged(out: Path) -> Iterator[None]:
    """What the block writes under ``out / STAGE`` replaces the earlier report only if it succeeds."""
    stage = out / STAGE
    shutil.rmtree(stage, ignore_errors=True)  # left by a run that was killed
    stage.mkdir()
    try:
        yield
        for folder in [*filter(Path.is_dir, stage.iterdir()), stage]:
            _publish(folder, out / folder.relative_to(stage))
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def _publish(source: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    earlier = _reported(folder)
    new = {path.name: _hash(path) for path in source.iterdir() if path.is_file()}
    # A set's report takes the place of all of the earlier one, which may have had other methods.
    outdated = earlier.keys() - new.keys() if "metrics.json" in new else set()
    listed = {name: digest for name, digest in (earlier | new).items() if name not in outdated}
    (source / MANIFEST).write_text(json.dumps(listed, indent=2) + "\n", encoding="utf-8")
    for name in [*new, MANIFEST]:
        (source / name).replace(folder / name)
    for name in outdated:
        (folder / name).unlink()


def _reported(folder: Path) -> dict[str, str]:
    """The files in the folder that are as a report left them, with their hashes."""
    files = [path for path in folder.iterdir() if path.is_file()] if folder.is_dir() else []
    if listed := _read_object(folder / MANIFEST):
        hashes = {path.name: _hash(path) for path in files if path.name in listed}
        return {name: digest for name, digest in hashes.items() if digest == listed[name]}
    scores = _read_object(folder / "metrics.json")
    if any(
        isinstance(part, dict) and {"images", "empty_masks"} <= part.keys()
        for part in [scores, *scores.values()]
    ):
        return {path.name: _hash(path) for path in files if UNLISTED.fullmatch(path.name)}
    return {}


def _read_object(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(path.read_bytes())
    except OSError, ValueError:
        return {}
    return found if isinstance(found, dict) else {}


def _hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
