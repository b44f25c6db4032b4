"""Stages, run folders, checkpoints, resuming and devices."""
