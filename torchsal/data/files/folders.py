"""Output folders: one writer at a time, and a clear word on a full disk."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from torchsal.data.files.atomic import atomic_write
from torchsal.data.files.results import Origin, Results

LOCK = ".lock"  # the system holds the lock and drops it when its process ends, so the file may stay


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


def save_whole(record: Any, path: Path, origin: Origin | None = None) -> None:
    """``torch.save``, whole or not at all. By itself, it turns a full disk into an obscure RuntimeError."""
    encoded = BytesIO()
    torch.save(record, encoded)
    with Results(path.parent).writing(path.name, origin) if origin else atomic_write(path) as temporary:
        try:
            temporary.write_bytes(encoded.getbuffer())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
