"""Errors, files, progress, randomness, devices and limits. Nothing here knows of graphs."""
