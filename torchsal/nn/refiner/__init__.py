"""``HarmonicRefiner``: the layer, its network and that network's weights."""
