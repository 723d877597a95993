"""Feature maps, and the class token's attention, from timm's plain vision transformers."""

import math
import threading
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

FAMILIES = ["vision_transformer", "deit", "eva", "beit"]  # timm's modules; DINOv3 is in eva

_per_thread = threading.local()  # several threads may be running one model


def transformer_stages(transformer: Any, stages: Sequence[int], attention: bool) -> nn.Module:
    """A module that gives the chosen blocks' feature maps and then, if asked for, the attention."""
    from timm.models.vision_transformer import Block

    is_plain = all(type(block) is Block for block in transformer.blocks)
    return (ScriptableStages if is_plain else TransformerStages)(transformer, stages, attention)


class _Stages(nn.Module):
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
        has_class_token = transformer.cls_token is not None
        self.attention = attention and has_class_token and hasattr(transformer.blocks[-1], "attn")

    def _as_map(self, tokens: Tensor) -> Tensor:
        return tokens.unflatten(1, [self.side, self.side]).permute(0, 3, 1, 2)

    def _attention_map(self, logits: Tensor) -> Tensor:
        """Logits (B,patches,heads) as logarithms that are 0 for an even spread."""
        return self._as_map(logits.log_softmax(1) + math.log(logits.size(1)))


class TransformerStages(_Stages):
    """timm's ``forward_intermediates``, with the attention read as the last block computes it."""

    def __init__(self, transformer: Any, stages: Sequence[int], attention: bool) -> None:
        super().__init__(transformer, stages, attention)
        if self.attention:
            last = transformer.blocks[-1].attn
            last.fused_attn = False  # the fused kernel never forms the weights
            last.attn_drop.register_forward_pre_hook(_note_attention)

    def forward(self, images: Tensor) -> list[Tensor]:
        features = self.transformer.forward_intermediates(
            images, self.stages, norm=True, intermediates_only=True
        )
        if self.attention:
            weights = vars(_per_thread).pop("attention")[:, :, 0, self.prefix :].mT
            features.append(self._attention_map(weights.float().clamp(min=1e-30).log()))
        return features


class ScriptableStages(_Stages):
    """The same for timm's standard block, as TorchScript takes neither that method nor the hook."""

    def __init__(self, transformer: Any, stages: Sequence[int], attention: bool) -> None:
        super().__init__(transformer, stages, attention)
        # The size is fixed, and a script that could resample the positions would not load in PyTorch 2.15.
        transformer.dynamic_img_size, transformer.patch_embed.flatten = False, True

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
                attention.append(self._attention_map(logits))
            tokens = block(tokens)
            if index in self.stages:
                features.append(self._as_map(self.transformer.norm(tokens[:, self.prefix :])))
        return features + attention


def _note_attention(dropout: nn.Module, inputs: tuple[Tensor]) -> None:
    _per_thread.attention = inputs[0]
