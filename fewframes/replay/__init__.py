"""Replay without Reverb: the frames, each stored once, and the embedded runtime's table."""
