"""Jiang and Davis 2013: facility location on harmonic profits."""
