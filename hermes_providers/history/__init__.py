"""Conversations: what is kept of a turn, and finding it again."""
