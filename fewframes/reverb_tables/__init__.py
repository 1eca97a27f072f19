"""Replay through Reverb: its tables, with their writer and sampler."""
