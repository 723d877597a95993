"""Upsampling of a network's coarse logits along the image's edges."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from torchsal._ops.batches import join, split_on_cpu
from torchsal._ops.checks import check_images, check_maps, check_size
from torchsal._ops.linalg import at_least_float32, decay, squared_distances
from torchsal._ops.maps import pixel_positions
from torchsal._ops.resampling import enlarge, resize
from torchsal._ops.runtime import is_transformed
from torchsal.functional.jiang.harmonic import soft_harmonic_solve
from torchsal.functional.superpixels.cells import paint_shares, pool_shares
from torchsal.nn.constrained import Fraction, Positive
from torchsal.nn.refiner.classes import Given, candidates, leads, summarise, without_slivers
from torchsal.nn.refiner.colours import mix, opponent_axes
from torchsal.nn.refiner.network import OutlineNetwork
from torchsal.nn.refiner.stored import explain_missing_network, swap_earlier_network
from torchsal.nn.refiner.trunk import channels_last
from torchsal.nn.superpixels import SLIC


class HarmonicRefiner(nn.Module):
    r"""Enlarge a network's coarse logits to the size of their images, with outlines on the images' edges.

    The layer works in two steps. First, it averages the logits over superpixels, giving $y$, and moves them
    towards the $h$ that minimises (Jiang eq. 2 with soft labels)

    $$\sum_i c_i \|h_i - y_i\|^2 + \sum_{i<j} w_{ij} \|h_i - h_j\|^2$$

    The confidence $c$ is low where the logits are near 0, and $w$ links nearby superpixels that look alike,
    so doubtful places follow the sure ones of their colour.

    Then a small network, whose trained weights ship with the layer, keeps as much of that move as helps. From
    coarse to fine, it lets each pixel take the votes of nearby places that look like it.

    One channel is an object against its background, and the sigmoid of the result is a soft matte. Several
    are classes that exclude each other, as under a softmax. A class that wins nowhere nearby is never
    painted, and one that is masked with ``-inf`` stays masked. The 13 constants of the first step can always
    be learned.

    Args:
        mean: what was subtracted from images in [0,1], if they are normalised: one value, or one a channel.
        std: what they were then divided by.
        size: the side of the square copy on which superpixels are found: 64, or 240 with ``detail=False``.
        grid: the number of superpixels along each side: 8, or 24 with ``detail=False``. The solve costs its
            sixth power, so up to 40 is practical.
        confidence: the starting value of $c$ for a sure logit. A lower one smooths further.
        strength: the starting share of the way from the given logits to $h$. Above one half, more and more of
            that move reaches the result whatever the network makes of it.
        hard: true puts each pixel wholly into one superpixel.
        multilabel: true treats each channel as an object of its own, as under a sigmoid.
        detail: false leaves out the network, and with it all that was fitted to masks. Outlines are then no
            finer than ``size``, thin objects may be lost, and every channel is treated on its own.
        stages: has no effect, as one network serves coarse and fine logits.
        trainable: true makes the network's weights parameters, so that they can learn your data. The state
            dict has the same keys either way.

    >>> HarmonicRefiner()(torch.randn(2, 5, 6, 8), torch.rand(2, 3, 96, 128)).shape
    torch.Size([2, 5, 96, 128])
    """

    def __init__(
        self,
        mean: Sequence[float] = (0.0,),
        std: Sequence[float] = (1.0,),
        size: int | None = None,
        grid: int | None = None,
        confidence: float = 1.2,
        strength: float = 0.5,
        hard: bool = False,
        multilabel: bool = False,
        detail: bool = True,
        stages: int = 3,
        trainable: bool = False,
    ) -> None:
        super().__init__()
        grid = (8 if detail else 24) if grid is None else grid
        size = (8 * grid if detail else 240) if size is None else size
        if not (len(mean) and len(std) and min(std) > 0):
            raise ValueError(f"expected means, and deviations above 0, got {mean} and {std}")
        if not 1 <= grid <= min(size, 90):  # a dense solve takes up to 8192 nodes
            raise ValueError(f"expected a grid from 1 to the size, {size}, and at most 90, got {grid}")
        if stages not in (1, 3):
            raise ValueError(f"expected 1 or 3 stages, got {stages}")
        if trainable and not detail:
            raise ValueError("expected detail=True with trainable=True, as there is otherwise no network")
        self.mean, self.std = [float(value) for value in mean], [float(value) for value in std]
        self.normalised = set(self.mean) != {0} or set(self.std) != {1}
        self.size = size
        self.superpixels = SLIC(grid=(grid, grid), compactness=1.0, steps=2, temperature=0.3, hard=hard)
        self.pixel_scales = Positive((8.0, 16.0, 16.0, 1.5))  # of brightness, two colour axes and belief
        self.node_scales = Positive((10.0, 28.0, 24.0, 3.0))
        self.reach = Positive(3.0)  # in superpixels
        self.confidence = Positive(confidence)
        self.doubt = Positive(3.5)  # how steeply the confidence falls as a logit nears 0
        self.strength = Fraction(strength)
        self.gain = Positive(1.0)
        self.multilabel = multilabel
        self.network = OutlineNetwork(trainable).load_shipped() if detail else None
        if detail:
            self.register_load_state_dict_pre_hook(swap_earlier_network)
            self.register_load_state_dict_post_hook(explain_missing_network)

    def forward(self, logits: Tensor, images: Tensor) -> Tensor:
        """Give logits (B,C,H,W) of the same dtype, at the size of the images.

        Args:
            logits: a network's scores (B,C,h,w) before the sigmoid or softmax, of any size.
            images: the guide (B,G,H,W), with any number of channels, in [0,1] unless ``mean`` and ``std`` say
                otherwise.
        """
        check_maps(logits, "logits")
        check_maps(images, "images")
        check_size(logits, "logits", "(B,C,h,w)", -4, images.size(0))
        given = at_least_float32(logits)
        finite = given.clamp(min=-1e4)  # interpolation turns -inf into NaN
        masked = (given.detach().amax([2, 3], keepdim=True) + 1e4).clamp(max=0)  # for a whole channel
        parts, guides = split_on_cpu(finite), split_on_cpu(self._in_unit_range(images.to(given.dtype)))
        refined = join([self._refine(parts[index], guides[index]) for index in range(len(parts))])
        return refined.add_(masked).to(logits.dtype)

    def _refine(self, logits: Tensor, images: Tensor) -> Tensor:
        height, width = images.size(2), images.size(3)
        if self.network is None:
            change = enlarge(self.harmonic_change(logits, images) * self.gain(), height, width)
            return change.add_(enlarge(logits * self.gain(), height, width))
        else:  # TorchScript skips this branch only if it is one
            working = resize(images, self.network.side(height), self.network.side(width))
            if self.multilabel or logits.size(1) == 1:
                return self._refine_objects(logits, images, working)
            return self._refine_classes(logits, working, height, width)

    def _refine_objects(self, logits: Tensor, images: Tensor, working: Tensor) -> Tensor:
        assert self.network is not None
        height, width, axes = images.size(2), images.size(3), opponent_axes(images)
        bounded = logits.clamp(-32.0, 32.0)
        start = self.harmonic_change(bounded, working).flatten(0, 1).unsqueeze(1)
        bounded = bounded.flatten(0, 1).unsqueeze(1)
        given = summarise(bounded, bounded)
        colours = mix(working, axes).unsqueeze(1).expand(-1, logits.size(1), -1, -1, -1).flatten(0, 1)
        offset, slopes = self.network.of_object(given, start, colours)

        of_network, of_start = self._shares(given)
        offset = enlarge(start * of_start, colours.size(2), colours.size(3)).addcmul(offset, of_network)
        offset = offset.unflatten(0, [logits.size(0), logits.size(1)]).flatten(1, 2)
        slopes = mix(slopes * of_network, axes.T).unflatten(0, [logits.size(0), logits.size(1)])
        refined = enlarge(offset, height, width).add_(enlarge(logits * self.gain(), height, width))
        for channel in range(images.size(1)):
            slope = enlarge(slopes[:, :, channel], height, width)
            refined = _add_product(refined, slope, images[:, channel].unsqueeze(1))
        return refined

    def _refine_classes(self, logits: Tensor, working: Tensor, height: int, width: int) -> Tensor:
        assert self.network is not None
        rows, columns = working.size(2), working.size(3)
        lead = leads(logits).clamp(max=32.0)
        nearby = candidates(lead, rows // 8, columns // 8)
        allowed = resize(nearby, logits.size(2), logits.size(3))
        behind = torch.where(allowed > 0, (logits - logits.amax(1, keepdim=True)).clamp(min=-32.0), -32.0)
        given = summarise(behind, lead)
        start = self.harmonic_change(behind + lead, working).relu() * enlarge(nearby, self.size, self.size)
        change = self.network.of_classes(given, start, mix(working, opponent_axes(working)))

        of_network, of_start = self._shares(given)
        change = enlarge(channels_last(start * of_start), rows, columns).addcmul(change, of_network)
        base = without_slivers(logits, lead, allowed) * self.gain()
        return enlarge(base, height, width).add_(enlarge(change.contiguous(), height, width))

    def _shares(self, given: Given) -> tuple[Tensor, Tensor]:
        """The factors (B,1,1,1) of the network's change and the harmonic one. With no outline both are 0."""
        contrast = given.ballots.amax([2, 3], keepdim=True) - given.ballots.amin([2, 3], keepdim=True)
        total = (2 * contrast.amax(1, keepdim=True)).clamp(max=1) * self.gain()
        kept = total * (2 * self.strength() - 1).clamp(min=0)
        return total - kept, kept

    def _in_unit_range(self, images: Tensor) -> Tensor:
        if not self.normalised:
            return images
        count = images.size(1)
        if len(self.mean) not in [1, count] or len(self.std) not in [1, count]:
            raise ValueError(
                f"expected one mean and one deviation, or one of each for the images' {count} channels, "
                f"got {len(self.mean)} and {len(self.std)}"
            )
        mean, std = self.mean * count, self.std * count
        return torch.stack([images[:, each] * std[each] + mean[each] for each in range(count)], 1)

    def harmonic_change(self, logits: Tensor, images: Tensor) -> Tensor:
        """``strength (h - logits)`` on the square of side ``size``, for images in [0,1]."""
        small, coarse = resize(images, self.size, self.size), resize(logits, self.size, self.size)
        check_images(small.flatten(1, 2).unsqueeze(1).expand(-1, 3, -1, -1))  # the range of every channel
        features = torch.cat([mix(small, opponent_axes(small)), coarse.sigmoid()], 1)
        colours, channels = small.size(1), features.size(1)

        scaled = features * _per_channel(self.pixel_scales(), colours, channels).view(-1, 1, 1)
        shares, _, centres = self.superpixels.in_cells(scaled)
        grid = self.superpixels.grid_for(scaled)
        nodes, values = pool_shares([features, coarse], shares, grid).split([channels, logits.size(1)], -1)
        belief = nodes[..., colours:]
        confidence = self.confidence() * (-self.doubt() * 4 * (belief * (1 - belief)).amax(-1)).exp()
        places = pixel_positions(centres).flatten(2).mT * (centres.size(-1) / self.reach())
        points = torch.cat([nodes * _per_channel(self.node_scales(), colours, channels), places], -1)
        affinity = decay(squared_distances(points), 16.0)  # the factorisation multiplies many of them
        solved = soft_harmonic_solve(affinity, values, confidence)
        return (paint_shares(solved, shares, grid, self.size, self.size) - coarse) * self.strength()


def _per_channel(scales: Tensor, colours: int, channels: int) -> Tensor:
    """The third scale serves all further colour axes, and the fourth every belief."""
    index = torch.arange(channels, device=scales.device)
    return scales.index_select(0, torch.where(index < colours, index.clamp(max=2), 3))


def _add_product(total: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """In place, as the maps are as large as the photo; but vmap would then loop over the samples."""
    return total.addcmul(first, second) if is_transformed(total) else total.addcmul_(first, second)
