"""Detectors on a pretrained backbone."""
