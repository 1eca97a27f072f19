"""The readers of other people's score files. docs/score-files.md describes the formats."""
