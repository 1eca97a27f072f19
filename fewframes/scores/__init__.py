"""Scores from runs, studies and other people's files. docs/score-files.md describes the formats.

Nothing is imported here, since the dashboard uses `names` and `scales` before it needs NumPy.
"""
