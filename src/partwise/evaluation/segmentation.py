"""How well masks match the true objects. A label image holds the object at each pixel, or -1 for background."""

import numpy as np
from scipy.optimize import linear_sum_assignment

SAME_OBJECT_IOU = 0.5


def labels_of(masks: np.ndarray) -> np.ndarray:
    """masks [...,K,H,W] -> labels [...,H,W]. The background has whatever share the masks leave."""
    return np.where(masks.sum(-3) > 0.5, masks.argmax(-3), -1)


def foreground_ari(true: np.ndarray, found: np.ndarray) -> float | None:
    """The adjusted Rand index over the true objects' pixels; None if there are none. Give a clip for a video score."""
    table = _overlaps(true, found)[1:]
    if not table.any():
        return None
    cells, rows, columns, pixels = ((n * (n - 1)).sum() for n in (table, table.sum(1), table.sum(0), table.sum()))
    expected = rows * columns / max(pixels, 1)
    room = (rows + columns) / 2 - expected
    return float((cells - expected) / room) if room else 1.0


def ious(true: np.ndarray, found: np.ndarray) -> dict[int, np.ndarray]:
    """For each true object that shows, its IoU with every slot. Background is neither an object nor a slot."""
    table = _overlaps(true, found)
    iou = table / (table.sum(1, keepdims=True) + table.sum(0) - table).clip(1)
    return {int(label): iou[label + 1, 1:] for label in np.flatnonzero(table[1:].any(1))}


def mean_iou(true: np.ndarray, found: np.ndarray) -> float | None:
    """Objects and slots are matched one to one; an object without a slot scores 0."""
    table = np.array(list(ious(true, found).values()))
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(table)) if len(table) else None


def mean_best_overlap(true: np.ndarray, found: np.ndarray) -> float | None:
    """As `mean_iou`, but several objects may claim one slot."""
    best = [row.max() for row in ious(true, found).values()]
    return float(np.mean(best)) if best else None


def identity_switches(true: np.ndarray, found: np.ndarray) -> tuple[int, int, int]:
    """Label clips [T,H,W] -> how often an object changed its slot, was matched to one, and showed at all."""
    slot_of: dict[int, int] = {}
    switches = matched = sightings = 0
    for frame in map(ious, true, found, strict=True):
        sightings += len(frame)
        for label, row in frame.items():
            if row.max() >= SAME_OBJECT_IOU:
                matched += 1
                before = slot_of.setdefault(label, int(row.argmax()))
                if before >= len(row) or row[before] < SAME_OBJECT_IOU:
                    slot_of[label] = int(row.argmax())
                    switches += 1
    return switches, matched, sightings


def _overlaps(true: np.ndarray, found: np.ndarray) -> np.ndarray:
    """[1+objects,1+slots] float64: pixels for each pair of labels, background first."""
    rows, columns = int(true.max()) + 2, max(int(found.max()), 0) + 2
    pairs = (true.astype(np.int64) + 1) * columns + found + 1
    return np.bincount(pairs.ravel(), minlength=rows * columns).reshape(rows, columns).astype(np.float64)
