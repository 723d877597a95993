"""Pretrained feature extractors from timm, which is imported only when one is built."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import torch
from torch import Tensor, nn

from torchsal.extras import missing_extra
from torchsal.models.parts.int8 import use_int8
from torchsal.models.parts.transformers import FAMILIES, transformer_stages

ORIGIN = "origin"  # the key under which a weight file says which download its head was trained on
# The same for files that do not say: the shipped heads, and those of version 0.1.0.
KNOWN_ORIGINS = {
    "mobilenetv3_large_100.ra_in1k": "0d90dfb63ac1ede9acbb104b97691f6051434e684ab8b44969fb0a5617853bd0",
    "vit_small_patch14_dinov2.lvd142m": "394a6a49e7a298d4623eea035af2d541a14743ffe0709c2f9377f97e916c8c9a",
}


class Backbone(nn.Module):
    """Feature maps (B,C,h,w) of RGB images (B,3,size,size) in [0,1], from any timm model with feature maps.

    It always stays in eval mode, so an image's features never depend on its batch mates.

    Args:
        name: timm's name for it. Its weights are downloaded once.
        size: the images' side.
        stages: the CNN's stages, or the transformer's blocks, to return; -1 is the last.
        freeze: keep its weights out of training. Gradients still pass through to the images.
        attention: end the list with the log of the class token's attention in the last chosen block, one
            channel a head and 0 for an even spread. A model with no class token, such as a CNN or Swin,
            ignores this.
        pretrained: false gives random weights and needs no download.
        int8: multiply in 8-bit integers in the linear layers, which is faster on a CPU. The
            backbone must then be frozen, and passes no gradients. Its state dict stays in float32.
    """

    def __init__(
        self,
        name: str,
        size: int,
        stages: Sequence[int] = (-1,),
        freeze: bool = True,
        attention: bool = False,
        pretrained: bool = True,
        int8: bool = False,
    ) -> None:
        super().__init__()
        if int8 and not freeze:
            raise ValueError("precision='int8' cannot train the backbone: keep freeze=True, or use 'float32'")
        with torch.device("cpu"):  # the probe and the hashes need values, which meta tensors lack
            network = _create(name, size, stages, pretrained)
            self.name, self.origin = name, _origin(network) if pretrained else ""
            self.channels_last = getattr(network, "output_fmt", None) == "NHWC"
            # Not buffers, which a state dict would have to hold to outlive ``to_empty``.
            self.mean, self.std = (list(map(float, network.pretrained_cfg[key])) for key in ("mean", "std"))
            self.network = network
            if _is_transformer(name):
                with _naming_missing_stages(name, stages):
                    self.network = transformer_stages(network, stages, attention)
            self.requires_grad_(not freeze).eval()
            self.channels, self.sides = self._probe(size)
        self.settings = repr((name, size, list(stages), attention))
        if int8:
            use_int8(self.network, name)
            self.settings += "int8"
        self.downloaded = self.fingerprint() if pretrained else ""
        self.register_load_state_dict_post_hook(_restore_buffers)
        self.to(torch.get_default_device())

    def forward(self, images: Tensor) -> list[Tensor]:
        planes = (images.float() if torch.jit.is_scripting() else self.like_weights(images)).unbind(1)
        inputs = torch.stack([(planes[each] - self.mean[each]) / self.std[each] for each in range(3)], -1)
        features: list[Tensor] = self.network(inputs.permute(0, 3, 1, 2))
        return [maps.permute(0, 3, 1, 2) for maps in features] if self.channels_last else features

    @torch.jit.unused
    def like_weights(self, maps: Tensor) -> Tensor:
        """``maps`` in the dtype and on the device of the weights."""
        return maps.to(next(self.parameters()))

    @torch.no_grad()
    def _probe(self, size: int) -> tuple[list[int], list[int]]:
        try:
            features = self(torch.zeros(1, 3, size, size))
        except (AssertionError, RuntimeError) as error:
            raise ValueError(f"the backbone {self.name!r} cannot work at the size {size}: {error}") from None
        return [maps.size(1) for maps in features], [maps.size(2) for maps in features]

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def fingerprint(self) -> str:
        """A hash of all that decides the features."""
        return _digest([self.settings.encode(), *map(_raw, self.state_dict().values())])

    def is_as_downloaded(self) -> bool:
        """Whether its name alone is enough to rebuild it."""
        return self.fingerprint() == self.downloaded

    def state_to_store(self, prefix: str) -> dict[str, Tensor]:
        """What a weight file needs: the weights, or only a hash of them while they are as downloaded."""
        if self.is_as_downloaded():
            return {prefix + ORIGIN: torch.tensor(list(bytes.fromhex(self.origin)), dtype=torch.uint8)}
        return self.state_dict(prefix=prefix)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        stored = state_dict.pop(prefix + ORIGIN, None)
        if not any(key.startswith(prefix) for key in state_dict) and self.is_as_downloaded():
            origin = KNOWN_ORIGINS.get(self.name) if stored is None else bytes(stored.byte().tolist()).hex()
            if origin not in (None, self.origin):
                raise ValueError(
                    f"the downloaded backbone {self.name!r} is not the one these weights were trained on;"
                    " set HF_HOME to a cache that holds the earlier version, or fit the head again"
                )
            state_dict.update(self.state_dict(prefix=prefix))
        super()._load_from_state_dict(state_dict, prefix, *rest)


def _restore_buffers(backbone: Backbone, *_: Any) -> None:
    """Make the tables that no state dict holds, such as Swin's positions, as ``to_empty`` loses them."""
    for part in backbone.modules():
        getattr(part, "init_non_persistent_buffers", lambda: None)()


def _create(name: str, size: int, stages: Sequence[int], pretrained: bool) -> Any:
    try:
        import timm
    except ImportError:
        raise ImportError(missing_extra("a pretrained backbone", "timm", "deep")) from None
    # Checked first, as timm also takes paths and hub addresses, and the name may come from a weight file.
    if not timm.is_model(name) or (pretrained and not _has_weights(timm, name)):
        raise ValueError(f"unknown backbone {name!r}; expected one of timm.list_models(pretrained=True)")
    if not stages:
        raise ValueError("expected at least one of the backbone's stages, got none")
    if _is_transformer(name):
        options: dict[str, Any] = {"img_size": size, "num_classes": 0}
    else:  # from input_size, timm sets the img_size of the models that have one
        options = {"features_only": True, "out_indices": tuple(stages)}
        options["pretrained_cfg_overlay"] = {"input_size": (3, size, size)}
    try:
        with _without_notes_on_unused_weights(), _naming_missing_stages(name, stages):
            return timm.create_model(name, pretrained=pretrained, **options)
    except OSError as error:
        raise OSError(
            f"cannot download the backbone {name!r} ({type(error).__name__}): connect to huggingface.co once,"
            " or set HF_HOME to a cache that holds it"
        ) from error
    except (RuntimeError, AttributeError) as error:
        raise ValueError(f"timm cannot make feature maps from the backbone {name!r}: {error}") from error


def _is_transformer(name: str) -> bool:
    from timm.models import is_model_in_modules

    return is_model_in_modules(name, FAMILIES)


def _origin(network: nn.Module) -> str:
    """A hash of the weights whatever their names and order, less the positions, which follow the size."""
    weights = (value for key, value in network.state_dict().items() if "pos" not in key)
    return _digest(sorted(hashlib.sha256(_raw(value)).digest() for value in weights))


def _digest(parts: Iterable[bytes | memoryview]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def _raw(tensor: Tensor) -> memoryview:
    return tensor.cpu().flatten().view(torch.uint8).numpy().data


@contextmanager
def _naming_missing_stages(name: str, stages: Sequence[int]) -> Iterator[None]:
    try:
        yield
    except IndexError, AssertionError:
        raise ValueError(f"the backbone {name!r} lacks some of the stages {list(stages)}") from None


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
