"""Breakout and its variants, with the geometry of the Schema Networks paper."""

from partwise.worlds.breakout.world import Breakout

__all__ = ["Breakout"]
