"""The worlds that run in MuJoCo."""

from partwise.worlds.display import prefer_egl

prefer_egl()
