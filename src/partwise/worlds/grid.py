"""The rules of the Object Library's grid, and the shortest way to a goal under them."""

import heapq

GRID = 5
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
"""North, east, south and west as (row, column) steps."""

SEARCH_LIMIT = 20_000

Cells = tuple[tuple[int, int], ...]


def moved(cells: Cells, slot: int, direction: int) -> Cells:
    """The arrangement after one object tries to move."""
    row, column = cells[slot][0] + MOVES[direction][0], cells[slot][1] + MOVES[direction][1]
    if not (0 <= row < GRID and 0 <= column < GRID) or (row, column) in cells:
        return cells
    return (*cells[:slot], (row, column), *cells[slot + 1 :])


def fewest_moves(start: Cells, goal: Cells) -> int:
    """The length of the shortest plan, by A*.

    After SEARCH_LIMIT arrangements it returns the lower bound proven so far, which can only count against a planner.
    """

    def distance(cells: Cells, slot: int) -> int:
        return abs(cells[slot][0] - goal[slot][0]) + abs(cells[slot][1] - goal[slot][1])

    left = sum(distance(start, slot) for slot in range(len(start)))
    frontier, closed = [(left, left, start)], set[Cells]()
    while True:
        bound, left, cells = heapq.heappop(frontier)
        if left == 0 or len(closed) >= SEARCH_LIMIT:
            return bound
        if cells in closed:
            continue
        closed.add(cells)
        for slot in range(len(cells)):
            for direction in range(len(MOVES)):
                if (after := moved(cells, slot, direction)) not in closed:
                    change = distance(after, slot) - distance(cells, slot)
                    heapq.heappush(frontier, (bound + 1 + change, left + change, after))
