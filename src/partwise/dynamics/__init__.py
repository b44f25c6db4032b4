"""Objects and an action to the next objects."""

from partwise.dynamics.binding import ActionAttention

__all__ = ["ActionAttention"]
