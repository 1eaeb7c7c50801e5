"""Honcho as a memory provider."""
