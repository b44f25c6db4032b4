"""Safe navigation: five tasks of Safety Gym (Ray et al., 2019), seen through the robot's own camera."""

from partwise.worlds.simulated.navigation.world import Navigation

__all__ = ["Navigation"]
