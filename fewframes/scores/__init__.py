"""Scores from runs, studies and other people's files. docs/score-files.md describes the formats."""

from fewframes.scores.loading import load_scores
from fewframes.scores.series import Run, Scores, Series

__all__ = ["Run", "Scores", "Series", "load_scores"]
