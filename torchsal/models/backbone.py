"""Pretrained feature extractors from timm, which is imported only when one is built."""

import hashlib
import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import torch
from torch import Tensor, nn


class Backbone(nn.Module):
    """Feature maps (B,C,h,w) of RGB images (B,3,size,size) in [0,1], from a CNN or a vision transformer.

    It always stays in eval mode, so an image's features never depend on its batch mates.

    Args:
        name: timm's name for it. Its weights are downloaded once.
        size: the images' side.
        stages: the CNN's stages, or the transformer's blocks, to return; -1 is the last.
        freeze: keep its weights out of training. Gradients still pass through to the images.
        attention: end the list with the log of the class token's attention in the last chosen block, one
            channel a head and 0 for an even spread. A CNN has none, and ignores this.
        pretrained: false gives random weights and needs no download.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        name: str,
        size: int,
        stages: Sequence[int] = (-1,),
        freeze: bool = True,
        attention: bool = False,
        pretrained: bool = True,
    ) -> None:
        super().__init__()
        self.network, settings = _create(name, size, stages, attention, pretrained)
        for key in ("mean", "std"):
            self.register_buffer(key, torch.tensor(settings[key]).view(3, 1, 1), persistent=False)
        self.requires_grad_(not freeze).eval()
        with torch.no_grad():
            shapes = [maps.shape for maps in self(torch.zeros(1, 3, size, size))]
        self.channels = [shape[1] for shape in shapes]
        self.sides = [shape[2] for shape in shapes]
        self.settings = repr((name, size, list(stages), attention))
        self.downloaded = self.fingerprint() if pretrained else ""

    def forward(self, images: Tensor) -> list[Tensor]:
        inputs = (images.to(self.mean.dtype) - self.mean) / self.std
        return self.network(inputs.contiguous(memory_format=torch.channels_last))

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def fingerprint(self) -> str:
        """A hash of all that decides the features."""
        digest = hashlib.sha256(self.settings.encode())
        for value in self.state_dict().values():
            digest.update(value.cpu().flatten().view(torch.uint8).numpy())
        return digest.hexdigest()

    def is_as_downloaded(self) -> bool:
        """Whether its name alone is enough to rebuild it."""
        return self.fingerprint() == self.downloaded

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        # A weight file leaves out a backbone that is as downloaded.
        if not any(key.startswith(prefix) for key in state_dict) and self.is_as_downloaded():
            state_dict.update(self.state_dict(prefix=prefix))
        super()._load_from_state_dict(state_dict, prefix, *rest)


class _TransformerStages(nn.Module):
    """timm's ``forward_intermediates`` in a form that scripts, with the class token's attention."""

    def __init__(self, transformer: Any, stages: Sequence[int], attention: bool) -> None:
        super().__init__()
        size, patch = transformer.patch_embed.img_size[0], transformer.patch_embed.patch_size[0]
        if size % patch != 0:  # the last pixels would be dropped, and the features out of line with the image
            raise ValueError(
                f"expected a size that is a multiple of the backbone's patch, {patch}, got {size}"
            )
        self.stages = sorted({range(len(transformer.blocks))[stage] for stage in stages})
        transformer.prune_intermediate_layers(self.stages, prune_norm=False)
        self.transformer = transformer
        self.side: int = transformer.patch_embed.grid_size[0]
        self.prefix: int = transformer.num_prefix_tokens
        self.attention = attention and transformer.has_class_token

    def forward(self, images: Tensor) -> list[Tensor]:
        tokens = self.transformer.norm_pre(self.transformer._pos_embed(self.transformer.patch_embed(images)))
        features: list[Tensor] = []
        attention: list[Tensor] = []
        for index, block in enumerate(self.transformer.blocks):
            if self.attention and index == self.stages[-1]:
                heads = block.attn.qkv(block.norm1(tokens)).unflatten(-1, [3, block.attn.num_heads, -1])
                query, keys = (
                    block.attn.q_norm(heads[:, :1, 0]),
                    block.attn.k_norm(heads[:, self.prefix :, 1]),
                )
                logits = (query * keys).sum(-1) * block.attn.scale
                attention.append(self._as_map(logits.log_softmax(1) + math.log(logits.size(1))))
            tokens = block(tokens)
            if index in self.stages:
                features.append(self._as_map(self.transformer.norm(tokens[:, self.prefix :])))
        return features + attention

    def _as_map(self, tokens: Tensor) -> Tensor:
        return tokens.unflatten(1, [self.side, self.side]).permute(0, 3, 1, 2)


def _create(
    name: str, size: int, stages: Sequence[int], attention: bool, pretrained: bool
) -> tuple[nn.Module, dict[str, Any]]:
    try:
        import timm
    except ImportError:
        raise ImportError("the deep models need timm: run pip install 'torchsal[deep]'") from None
    # Checked first, as timm also takes paths and hub addresses, and the name may come from a weight file.
    if not timm.is_model(name) or (pretrained and not _has_weights(timm, name)):
        raise ValueError(f"unknown backbone {name!r}; expected one of timm.list_models(pretrained=True)")
    if not stages:
        raise ValueError("expected at least one of the backbone's stages, got none")
    is_transformer = timm.model_entrypoint(name).__module__.endswith(".vision_transformer")
    if is_transformer:
        options: dict[str, Any] = {"img_size": size, "num_classes": 0}
    else:
        options = {"features_only": True, "out_indices": tuple(stages)}
    try:
        with _without_notes_on_unused_weights():
            network: Any = timm.create_model(name, pretrained=pretrained, **options)
        settings = network.pretrained_cfg
        if is_transformer:
            return _TransformerStages(network, stages, attention), settings
    except (IndexError, AssertionError):
        raise ValueError(f"the backbone {name!r} lacks some of the stages {list(stages)}") from None
    except OSError as error:
        raise OSError(
            f"cannot download the backbone {name!r} ({type(error).__name__}): connect to huggingface.co once,"
            " or set HF_HOME to a cache that holds it"
        ) from error
    return network, settings


def _has_weights(timm: Any, name: str) -> bool:
    return name in timm.list_pretrained() or timm.is_model_pretrained(name)


@contextmanager
def _without_notes_on_unused_weights() -> Iterator[None]:
    def keep(record: logging.LogRecord) -> bool:
        return not record.getMessage().startswith("Unexpected keys")

    logger = logging.getLogger("timm.models._builder")
    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)
