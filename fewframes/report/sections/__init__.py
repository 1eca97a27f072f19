"""The sections of the page. Each turns its part of an `Analysis` into tables and figures, and computes nothing."""
