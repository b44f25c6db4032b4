"""A bench is a grid of cells with step budgets. Each finished cell is one JSON file."""
