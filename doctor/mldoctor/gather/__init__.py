"""Gathers the facts about the target, its libraries and its speed."""
