"""A data set as a user names it: a folder, and how to read it."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from os.path import abspath
from pathlib import Path
from typing import Any, Self

from torchsal.data.files.finding import expand_home
from torchsal.data.pairs import Pair, find_pairs


@dataclass(frozen=True)
class LabelledSet:
    """Where a set's photos and masks are.

    Args:
        folder: the data set; or its photos alone, if ``masks`` is given.
        masks: the folder of masks, for a layout that is not recognised.
        ignore: the grey level or palette index that marks unlabelled pixels, such as 128 or 255.
        label: its name in a report; by default, that of its folder.
        only: the names of the pairs to use; by default, all.
    """

    folder: str | PathLike[str]
    masks: str | PathLike[str] | None = None
    ignore: int | None = None
    label: str | None = None
    only: frozenset[str] | None = None

    @classmethod
    def parse(cls, given: Self | str | PathLike[str], **defaults: Any) -> Self:
        """The set for a path, or for text such as ``GrabCut,ignore=128``. ``defaults`` fill what is unsaid.

        >>> LabelledSet.parse("a,b/photos,masks=a,b/gt,label=Mine", ignore=255)
        LabelledSet(folder='a,b/photos', masks='a,b/gt', ignore=255, label='Mine', only=None)
        """
        if isinstance(given, str):
            folder, settings = split_settings(given, "masks", "ignore", "label")
            if "ignore" in settings:
                if not re.fullmatch(r"-?\d{1,9}", settings["ignore"]):
                    raise ValueError(f"expected ignore to be a whole number, such as 255, in {given!r}")
                settings["ignore"] = int(settings["ignore"])
            if "" in (folder, *settings.values()):
                raise ValueError(f"expected FOLDER[,masks=FOLDER][,ignore=LEVEL][,label=NAME], got {given!r}")
            return cls(folder, **defaults | settings)
        if isinstance(given, PathLike):
            return cls(given, **defaults)
        return replace(
            given, **{key: value for key, value in defaults.items() if getattr(given, key) is None}
        )

    @classmethod
    def parse_all(cls, given: Any, masks: str | PathLike[str] | None, ignore: int | None) -> list[Self]:
        """The sets for None, one set, a list of them, or a mapping from labels to them."""
        if isinstance(given, Mapping):
            sets = [cls.parse(one, masks=masks, ignore=ignore, label=label) for label, one in given.items()]
        else:
            several = [] if given is None else [given] if isinstance(given, (cls, str, PathLike)) else given
            sets = [cls.parse(one, masks=masks, ignore=ignore) for one in several]
        if masks is not None and len(sets) > 1:
            raise ValueError(f"cannot tell which set the masks {masks} are for: write PHOTOS,masks=FOLDER")
        return sets

    @property
    def place(self) -> Path:
        """The folder's full path, with links left as they are named."""
        return Path(abspath(expand_home(self.folder)))  # noqa: PTH100

    def pairs(self, maps: Sequence[Path] = (), need_images: bool = True) -> list[Pair]:
        """Its pairs, checked as by ``find_pairs``."""
        masks = None if self.masks is None else expand_home(self.masks)
        return find_pairs(
            expand_home(self.folder), masks, maps, need_images, ignore=self.ignore, only=self.only
        )


type Data = LabelledSet | str | PathLike[str]


def split_settings(text: str, *keys: str) -> tuple[str, dict[str, Any]]:
    """Split ``HEAD,KEY=VALUE,...`` at the given keys. Any other comma is part of a name."""
    head, *rest = re.split(f",({'|'.join(keys)})=", text)
    return head, dict(zip(rest[::2], rest[1::2], strict=True))


def hold_out(pairs: Sequence[Pair], share: float) -> tuple[list[Pair], list[Pair]]:
    """The pairs to train on and those held out. The names alone decide, so every run gets the same part."""
    count = max(round(share * len(pairs)), 1)
    if count >= len(pairs):
        raise ValueError(f"cannot hold out {share:.0%} of {len(pairs)} photos and still have one to train on")
    chosen = set(sorted(pairs, key=lambda pair: hashlib.sha256(ascii(pair.name).encode()).digest())[:count])
    return [pair for pair in pairs if pair not in chosen], [pair for pair in pairs if pair in chosen]
