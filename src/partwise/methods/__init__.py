"""Recipes over the shared parts: each has its settings, its parts and its stages."""
