"""Objects and an action to the next objects."""
