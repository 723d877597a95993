import math
import random
from argparse import ArgumentTypeError

import pytest

from torchsal.cli.model_arguments import parse_option
from torchsal.cli.sizes import parse_aspect, parse_size


def test_written_sizes_and_ratios_read_back():
    rng = random.Random(0)
    for _ in range(300):
        width, height = rng.randint(1, 9999), rng.randint(1, 9999)
        by = rng.choice(["x", "X", " x ", "\N{MULTIPLICATION SIGN}"])
        assert parse_size(f"{width}{by}{height}").in_pixels(7, 7) == {"width": width, "height": height}
        assert parse_size(f"{width / 10}%{by}100%").in_pixels(1000, height) == {
            "width": width,
            "height": height,
        }
        assert parse_aspect(f"{width}{rng.choice([by, ':', '/'])}{height}") == width / height
        assert parse_aspect(str(width / 100)) == width / 100


@pytest.mark.parametrize("text", ["", "640", "0x5", "-1x5", "1.5x5", "0%x5", "5x5x5", "99999x99999", "1e3x5"])
def test_bad_sizes_are_refused(text):
    with pytest.raises(ArgumentTypeError):
        parse_size(text)


@pytest.mark.parametrize("text", ["", "0", "1:0", "-1", "nan", "inf", "1,5", "16:", "1:2:3"])
def test_bad_ratios_are_refused(text):
    with pytest.raises(ArgumentTypeError):
        parse_aspect(text)


@pytest.mark.parametrize(
    ("parse", "is_sound"),
    [
        (
            parse_size,
            lambda size: all(type(side) is int and side > 0 for side in size.in_pixels(3, 5).values()),
        ),
        (parse_aspect, lambda aspect: 0 < aspect < math.inf),
        (parse_option, lambda option: option[0].isidentifier()),
    ],
)
def test_any_text_gives_a_sound_value_or_a_message(parse, is_sound):
    rng = random.Random(0)
    pieces = [*"0017xx%:/.-e ,([{'\0²٣", "9" * 400, "a=", "a=", "nan"]
    accepted = 0
    for _ in range(5000):
        try:
            value = parse("".join(rng.choices(pieces, k=rng.randint(0, 5))))
        except ArgumentTypeError:
            continue
        assert is_sound(value)
        accepted += 1
    assert accepted
