"""Choosing an object by clicks, a box or scribbles."""
