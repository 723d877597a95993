"""The only code that knows of earlier weight formats."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

FORMAT_VERSION = 3
RELEASES = {"0.1.0": 1, "0.2.0": 2}  # the format that each wrote


def upgrade(record: Mapping[str, Any]) -> dict[str, Any]:
    """A record of any format as one of the current format, which gives the same maps."""
    version, name, state = record["format_version"], record["model"], record["state_dict"]
    options = dict(record["options"])
    # Formats 1 and 2 stored only the options that were given.
    for each in range(version, FORMAT_VERSION):
        tables = _earlier_defaults()[str(each)]
        paper = tables["paper"].get(name, {}) if options.get("preset") == "paper" else {}
        options = tables["default"].get(name, {}) | paper | options
    if name in ("deep", "deep-fast"):
        if version == 1 and options["refine"]:
            options["refine"] = "working"  # its refiner never saw the photo itself
        if version == 2 and state:  # its state decided this, whatever the option said
            has_network = any(key.startswith("refiner.detail.") for key in state)
            options["outline_stages"] = options["outline_stages"] if has_network else 0
    return {"format_version": FORMAT_VERSION, "model": name, "options": options, "state_dict": state}


def options_of_release(release: str, name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that build today what ``options`` built in an earlier release."""
    if release not in RELEASES:
        raise ValueError(f"expected a release among {', '.join(RELEASES)}, got {release!r}")
    record = {"format_version": RELEASES[release], "model": name, "options": options, "state_dict": {}}
    return upgrade(record)["options"]


@cache
def _earlier_defaults() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("earlier_defaults.toml").read_text())
