import numpy as np
import pytest

from tests.replay.test_contract import fill, settings
from tests.support import CATCH_SPEC

pytestmark = pytest.mark.launchpad


@pytest.mark.parametrize("n_step", [1, 3, 10])
def test_no_frame_expires_when_receipts_arrive_while_an_item_is_being_built(serve, n_step):
    from fewframes.reverb_tables.stacks_in_items import StacksWriter
    from fewframes.reverb_tables.table import counts

    def await_receipts():
        # The writer asks for the priority after it has chosen an item's frames, and before Reverb takes hold of them.
        writer.flush()
        return 1.0

    run = settings(n_step=n_step, steps=2000)
    replay = serve(run, rate_limited=False, stacks_in_items=True)
    writer = StacksWriter(replay.client, CATCH_SPEC, n_step, await_receipts)
    episode_lengths = np.random.default_rng(0).integers(1, 15, 150)
    fill(writer, episode_lengths, n_step)
    writer.flush()
    assert counts(replay.client)[1] == episode_lengths.sum()
