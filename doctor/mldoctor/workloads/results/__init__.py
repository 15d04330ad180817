"""Keeps what a run printed and wrote, and compares that between two sides."""
