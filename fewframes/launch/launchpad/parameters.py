"""The latest parameters, passed from the learner to the actors through shared memory.

The file has several slots, which are reused because fresh memory costs more than the copy. An actor computes straight
from its slot, and the learner writes only to one that nobody holds.
"""

from itertools import count
from typing import Any

import jax
import numpy as np

from fewframes.host.xla import ALIGNMENT_BYTES
from fewframes.launch.supervision.job import Job
from fewframes.launch.supervision.shared_state import NodeState, SharedState
from fewframes.networks.trees import with_keys_as_numbers, with_types_of


def _padded_bytes(leaf: Any) -> int:
    size = leaf.size * leaf.dtype.itemsize
    return size + -size % ALIGNMENT_BYTES


def publish(job: Job, shared: SharedState, params: Any, updates: int) -> None:
    with shared.locked() as counts:
        held = {counts.published_slot, *(shared.nodes[name].params_slot for name in job.actor_names)}
    slot = next(slot for slot in count() if slot not in held)
    arrays = [np.ascontiguousarray(array) for array in jax.device_get(jax.tree.leaves(with_keys_as_numbers(params)))]
    file, offset = job.shared_files["params"], slot * sum(map(_padded_bytes, arrays))
    for array in arrays:
        file.write_at(offset, array.reshape(-1).view(np.uint8).data)
        offset += _padded_bytes(array)
    with shared.locked() as counts:
        counts.published_slot, counts.published_updates = slot, updates


class Subscriber:
    """An actor's end."""

    def __init__(self, job: Job, shared: SharedState, node: NodeState, template: Any) -> None:
        self._file, self._shared, self._node = job.shared_files["params"], shared, node
        self._template = template
        self._leaves, self._structure = jax.tree.flatten(jax.eval_shape(with_keys_as_numbers, template))
        self._views: dict[int, list[np.ndarray]] = {}

    def fetch(self) -> tuple[Any, int]:
        """The parameters and the number of updates that made them. Those of the last call become invalid."""
        with self._shared.locked() as counts:
            slot, updates = counts.published_slot, counts.published_updates
            self._node.params_slot = slot
        if slot not in self._views:
            offsets = np.cumsum([0, *map(_padded_bytes, self._leaves)])
            data = memoryview(self._file.map())[slot * offsets[-1] :].toreadonly()
            self._views[slot] = [
                np.ndarray(leaf.shape, leaf.dtype, data, offset)
                for leaf, offset in zip(self._leaves, offsets[:-1], strict=True)
            ]
        params = jax.tree.unflatten(self._structure, jax.device_put(self._views[slot]))
        return with_types_of(self._template, params), updates
