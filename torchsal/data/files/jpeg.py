"""JPEG files that stop short of their end marker."""

from collections.abc import Callable
from io import BytesIO

from PIL import Image

END, SCAN = b"\xff\xd9", b"\xff\xda"


def decode_unterminated(data: bytes, open_file: Callable[[BytesIO], Image.Image]) -> Image.Image:
    """The picture, if all its pixels are there; otherwise an OSError.

    libjpeg paints what is missing without an error, so the data is continued in two ways. A whole picture
    does not depend on which.
    """
    data = data.removesuffix(END[:1])
    is_progressive = open_file(BytesIO(data)).info.get("progressive")
    # Only a progressive decoder needs the marker. Given it, the other would skip missing restart intervals.
    ending = END if is_progressive else b""
    first, second = (open_file(BytesIO(data + filler * 64 + ending)) for filler in (b"\x00", b"\xaa"))
    if first.tobytes() != second.tobytes() or (is_progressive and not _ends_on_a_last_scan(data)):
        raise OSError("some of its pixels are missing")
    return first


def _ends_on_a_last_scan(data: bytes) -> bool:
    """Whether the last scan holds the lowest bit of the highest frequency."""
    start = data.rindex(SCAN) + len(SCAN)
    header = data[start : start + int.from_bytes(data[start : start + 2])]
    return header[-2] == 63 and header[-1] % 16 == 0
