"""Turning policies into scores."""
