"""Gymnasium environments. Importing this registers them."""

import gymnasium

WORLDS = {
    "partwise/Shapes-v0": "partwise.worlds.object_library:Shapes",
    "partwise/RushHour-v0": "partwise.worlds.object_library:RushHour",
    "partwise/BlockRearrange-v0": "partwise.worlds.block_rearrange:BlockRearrange",
    "partwise/TableRearrange-v0": "partwise.worlds.simulated.table_rearrange:TableRearrange",
    "partwise/BlockStack-v0": "partwise.worlds.simulated.block_stack:BlockStack",
    "partwise/PushBlocks-v0": "partwise.worlds.simulated.pushing:PushBlocks",
    "partwise/PushMeshes-v0": "partwise.worlds.simulated.pushing:PushMeshes",
    "partwise/Breakout-v0": "partwise.worlds.breakout:Breakout",
    "partwise/Warehouse-v0": "partwise.worlds.warehouse:Warehouse",
}
NAVIGATION = {f"partwise/{it}-v0": it for it in ("PointGoal1", "PointGoal2", "CarGoal1", "PointButton1", "PointPush1")}
WORLDS |= dict.fromkeys(NAVIGATION, "partwise.worlds.simulated.navigation:Navigation")

for _name, _entry_point in WORLDS.items():
    gymnasium.register(_name, _entry_point, kwargs={"task": NAVIGATION[_name]} if _name in NAVIGATION else {})
