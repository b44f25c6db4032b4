"""Frames to objects."""
