"""Checks on text that enters or leaves memory."""
