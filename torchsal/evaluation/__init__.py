"""Scores of methods on data sets, and their report. ``torchsal.lightning.evaluate`` runs all this."""
