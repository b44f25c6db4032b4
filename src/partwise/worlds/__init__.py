"""Gymnasium environments. Importing this registers them."""

import gymnasium

WORLDS = {
    "partwise/Shapes-v0": "partwise.worlds.object_library:Shapes",
    "partwise/RushHour-v0": "partwise.worlds.object_library:RushHour",
}

for _name, _entry_point in WORLDS.items():
    gymnasium.register(_name, _entry_point)
