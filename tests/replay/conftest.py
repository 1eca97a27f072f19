import threading
from itertools import count, product

import pytest

from fewframes.host.frame_counts import usual_capacity
from fewframes.replay.device_ring import DeviceFrameRing
from fewframes.replay.frame_ring import FrameRing
from fewframes.replay.memory import MemoryReplay
from tests.support import CATCH_SPEC


class Served:
    """A real Reverb server with our tables, writer and sampler."""

    def __init__(self, settings, spec, rate_limited, stacks_in_items):
        import reverb

        from fewframes.reverb_tables import table
        from fewframes.reverb_tables.stacks_in_items import StacksWriter, stacks_signature
        from fewframes.reverb_tables.writer import ReverbWriter

        self.settings, self.spec, self.max_priority, self.sampler = settings, spec, 1.0, None
        self.stacks_in_items, self.claim_frame_number = stacks_in_items, count().__next__
        tables = table.make_tables(settings, spec)
        if stacks_in_items:
            tables = [table.make_transition_table(settings, stacks_signature(spec))]
        if not rate_limited:
            tables[0] = tables[0].replace(rate_limiter=reverb.rate_limiters.MinSize(1))
        self.server = table.start_local_server(tables)
        self.client = self.server.localhost_client()
        if stacks_in_items:
            writer = StacksWriter(self.client, spec, settings.n_step, lambda: self.max_priority)
        else:
            writer = ReverbWriter(self.client, self.claim_frame_number, lambda: self.max_priority)
        self.add_frame, self.add_transition, self.flush = writer.add_frame, writer.add_transition, writer.flush
        self.add_sequence = writer.add_sequence

    def connect(self):
        from fewframes.reverb_tables.sampler import ReverbSampler
        from fewframes.reverb_tables.stacks_in_items import StacksSampler

        arguments = self.client, self.settings, self.spec
        if self.sampler is None and self.stacks_in_items:
            self.sampler = StacksSampler(*arguments, self.note_priority)
        elif self.sampler is None:
            frames = FrameRing(usual_capacity(self.settings, self.spec), self.spec)
            self.sampler = ReverbSampler(*arguments, frames, self.note_priority)
        return self.sampler

    def note_priority(self, priority):
        self.max_priority = max(self.max_priority, priority)

    def sample(self):
        self.flush()
        return self.connect().sample()

    def update_priorities(self, keys, priorities):
        self.connect().update_priorities(keys, priorities)

    def close(self):
        self.sampler = None
        stopping = threading.Thread(target=self.server.stop, daemon=True)
        stopping.start()
        stopping.join(0.05)  # So that what it prints is captured with the test.
        return stopping


@pytest.fixture(scope="session")
def stopping_servers():
    """A server waits five seconds for its open streams, and now and then for ever. A run ends its own by a signal."""
    threads = []
    yield threads
    for thread in threads:
        thread.join(6)


@pytest.fixture
def serve(stopping_servers):
    started = []

    def start(settings, spec=CATCH_SPEC, rate_limited=True, stacks_in_items=False):
        started.append(Served(settings, spec, rate_limited, stacks_in_items))
        return started[-1]

    yield start
    stopping_servers.extend(served.close() for served in started)


REVERB = [
    pytest.param(case, marks=pytest.mark.launchpad)
    for case in [("reverb", "transitions"), ("reverb", "sequences"), ("reverb with stacks in items", "transitions")]
]


@pytest.fixture(
    params=[*product(["memory", "device"], ["transitions", "sequences"]), *REVERB], ids=lambda case: " of ".join(case)
)
def store_and_kind(request):
    return request.param


@pytest.fixture
def kind(store_and_kind):
    return store_and_kind[1]


@pytest.fixture
def make_replay(store_and_kind, serve):
    store, _ = store_and_kind

    def make(settings, spec=CATCH_SPEC):
        if store == "memory":
            return MemoryReplay(settings, spec)
        if store == "device":
            return MemoryReplay(settings, spec, DeviceFrameRing(usual_capacity(settings, spec), spec))
        return serve(settings, spec, rate_limited=False, stacks_in_items=store != "reverb")

    return make
