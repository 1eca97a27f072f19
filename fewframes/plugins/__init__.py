"""Importing the user's own code, so that every process of a run executes the same bytes."""
