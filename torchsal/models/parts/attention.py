"""The block with which the trained networks weigh each place against the whole image."""

from torch import Tensor, nn
from torch.nn.functional import avg_pool2d


class AttentionBlock(nn.Module):
    """Attention over the whole grid, then a local mixer, on (B,h,w,C).

    A ``light`` block attends to a pooled copy of the grid, and has a narrower mixer, which alone reads the
    neighbours.
    """

    def __init__(self, width: int, light: bool) -> None:
        super().__init__()
        self.attention_norm, self.mixer_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attend = None if light else nn.Linear(width, 3 * width)
        self.queries = nn.Linear(width, width) if light else None
        self.pairs = nn.Linear(width, 2 * width, bias=False) if light else None
        self.merge = nn.Linear(width, width)
        self.local = nn.Conv2d(width, width, 3, padding=1, groups=width)
        hidden = (2 if light else 3) * width
        self.mixer = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width))

    def forward(self, cells: Tensor) -> Tensor:
        queries, keys, values = [_heads(part) for part in self._project(self.attention_norm(cells))]
        shares = (queries * queries.size(-1) ** -0.5 @ keys.mT).softmax(-1)
        cells = cells + self.merge((shares @ values).transpose(1, 2).reshape(cells.shape))
        mixed = cells + channels_last(self.local(channels_first(cells)))
        return (cells if self.attend is None else mixed) + self.mixer(self.mixer_norm(mixed))

    def _project(self, cells: Tensor) -> list[Tensor]:
        if self.queries is not None and self.pairs is not None:
            pairs = self.pairs(channels_last(avg_pool2d(channels_first(cells), 2, ceil_mode=True)))
            return [self.queries(cells)] + list(pairs.chunk(2, -1))  # noqa: RUF005
        assert self.attend is not None
        return list(self.attend(cells).chunk(3, -1))


def channels_last(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1)


def channels_first(cells: Tensor) -> Tensor:
    return cells.permute(0, 3, 1, 2)


def _heads(cells: Tensor) -> Tensor:
    return cells.flatten(1, 2).unflatten(-1, [2, -1]).transpose(1, 2)
