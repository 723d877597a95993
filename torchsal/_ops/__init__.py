"""Plumbing under the equations: checks, resampling, padding, batching and colour."""
