"""Writing a file whole or not at all."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from stat import S_IMODE


@contextmanager
def atomic_write(path: str | PathLike[str]) -> Iterator[Path]:
    """Write a file whole or not at all.

    Args:
        path: the file to write. Missing parent folders are made. A replaced file keeps its permissions.

    Yields:
        A hidden temporary path with the same suffix. It becomes ``path`` if the block succeeds, and is
        removed otherwise.
    """
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"expected a file to write, but {path} is a folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".partial-{secrets.token_hex(6)}{path.suffix}")
    earlier = path.stat() if path.exists() else None
    try:
        if earlier:
            temporary.touch(0o600)  # so that a private file's new contents are private at every moment
        yield temporary
        if earlier:
            if sys.platform != "win32":
                with suppress(OSError):  # only root may give a file away, and a user only to their groups
                    os.chown(temporary, -1 if os.geteuid() else earlier.st_uid, earlier.st_gid)
            with suppress(PermissionError):  # as on a FAT disk, which has no modes
                temporary.chmod(S_IMODE(earlier.st_mode))
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
