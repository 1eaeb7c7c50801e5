"""Mem0 as a memory provider."""
