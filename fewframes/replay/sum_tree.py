"""The sum tree, for sampling in proportion to weights, at a cost that hardly grows with their number."""

import numpy as np

_FAN_OUT = 32  # NumPy's cost is per call, so a few wide levels beat many binary ones.


class SumTree:
    """A sum tree whose sums are recomputed from their children: no error builds up, and the leaves restore it."""

    def __init__(self, size: int) -> None:
        self._levels: list[np.ndarray] = []  # Leaves first. Row i of a level sums to entry i of the next.
        while not self._levels or size > 1:
            size = -(-size // _FAN_OUT)
            self._levels.append(np.zeros((size, _FAN_OUT)))
        self.leaves = self._levels[0].reshape(-1)

    @property
    def total(self) -> float:
        return float(self._levels[-1].sum())

    def set(self, indices: np.ndarray | int, weights: np.ndarray | float) -> None:
        for level in self._levels:
            level.reshape(-1)[indices] = weights
            indices = indices // _FAN_OUT
            weights = level[indices].sum(axis=-1)

    def fill(self, weights: np.ndarray) -> None:
        for level in self._levels:
            level.reshape(-1)[: len(weights)] = weights
            weights = level.sum(axis=-1)

    def find(self, points: np.ndarray) -> np.ndarray:
        """The leaves that these points of [0, 1) fall on, when the weights are laid end to end."""
        rows = np.arange(len(points))
        indices, targets = np.zeros_like(rows), points * self.total
        for level in reversed(self._levels):
            children = level[indices]
            ends = children.cumsum(axis=1)
            # Rounding must not carry a point past the last child that has any weight.
            targets = np.clip(targets, 0.0, np.nextafter(ends[:, -1], 0.0))
            child = (ends <= targets[:, None]).sum(axis=1)
            targets = targets - (ends[rows, child] - children[rows, child])
            indices = indices * _FAN_OUT + child
        return indices
