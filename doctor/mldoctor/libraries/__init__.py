"""Reads the folders that describe libraries, built-in ones and plugins' alike."""
