"""Batches for the networks that learn from a teacher as well as from masks."""

import torch
from torch import Tensor
from torch.nn import functional as F

from experiments.training import pool
from experiments.training.loop import kept
from experiments.training.teacher import principal_features
from experiments.training.views import Views, random_views


class DistillationData:
    """The pool's photos with the teacher's features of each, its made scenes and its textures."""

    def __init__(self) -> None:
        self.photos, self.made, self.textures = pool.photos(), pool.made(), pool.textures()
        self.small_first = pool.small_objects_first(self.photos)
        self.features = kept(pool.FOLDER / "teacher.pt", lambda: principal_features(self.photos[:, :3]))

    def views(self, chosen: Tensor, extra: Tensor, side: int) -> Views:
        """Of the photos with these indices, and then of other scenes, which the teacher has not seen."""
        features = F.pad(self.features[chosen], [0] * 7 + [len(extra)])
        views = random_views(torch.cat([self.photos[chosen], extra]), side, features)
        views.known[len(chosen) :] = False
        return views
