"""From the recording to its transition graph: isolate, cluster, and tag the edges."""

import numpy as np

from partwise.core.fitting import by_group
from partwise.core.graph import TransitionGraph
from partwise.core.moves import isolate
from partwise.dynamics.graph_fitting import fit_graph, nodes_by_mask, nodes_by_state
from partwise.dynamics.obstruction import Obstruction
from partwise.methods.ncs.recording import Recording


def learn_graph(
    recording: Recording, states: np.ndarray, obstruction: Obstruction, count: int, nodes_from: str, clean: bool
) -> TransitionGraph:
    """From the entities' states [F,K,S], with at most `count` nodes. Unless `clean`, every step counts as a move."""
    steps, present = recording.tracks.step_frames, recording.present
    moves = recording.moves if clean else isolate(steps, recording.actions, states, present, least=None)
    ends, masks = moves.ends(states), moves.ends(recording.masks) / np.float32(255)
    if nodes_from == "masks":
        nodes = nodes_by_mask(np.concatenate(masks), count)
    else:
        nodes = nodes_by_state(np.concatenate(ends), count, merge=clean)
    nodes = _in_reading_order(nodes, np.concatenate(moves.ends(recording.positions)) / recording.width)

    on_top = obstruction.holds(ends[:, :, None] - states[moves.frames]) & present[moves.frames]
    on_top[np.arange(len(moves)), :, moves.slot] = False
    return fit_graph(nodes.reshape(-1, 2), ends, masks, ~on_top.any(-1), moves.actions, median=clean)


def _in_reading_order(nodes: np.ndarray, spots: np.ndarray) -> np.ndarray:
    """Number nodes [N] row by row, as their members stand in the picture [N,2], in object widths."""
    across, down = by_group(np.mean, spots, nodes, nodes.max() + 1).T
    return np.lexsort((across, down.round())).argsort()[nodes]
