"""Superpixels, and the way between them and the pixels."""
