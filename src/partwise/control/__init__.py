"""A model and a goal to actions."""
