"""Jiang and Davis 2013: harmonic functions, facility location, priors and the saliency of regions."""
