"""PyTorch's zip archives. Its loaders ignore their checksums, so a flipped bit would be a wrong weight."""

from typing import IO
from zipfile import ZipFile

IS_FOLDER = 0x10  # PyTorch leaves an entry with this flag unread


def checked_entries(file: IO[bytes]) -> list[str]:
    """The names in a sound archive. For any other file, a ValueError says what is wrong."""
    try:
        archive = ZipFile(file)
        failed = archive.testzip()
    except Exception as error:  # zipfile raises half a dozen types on damaged headers
        raise ValueError(error) from None
    entries = archive.infolist()
    if failed or any(entry.file_size and entry.external_attr & IS_FOLDER for entry in entries):
        raise ValueError("its contents fail their check")
    if entries and entries[0].header_offset:  # zipfile has found an archive that is stored inside this one
        raise ValueError("its end is missing")
    return archive.namelist()
