"""The Reverb server that the contract of both replays is tested on."""

from tests.replay.conftest import serve, stopping_servers

__all__ = ["serve", "stopping_servers"]
