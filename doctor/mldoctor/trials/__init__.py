"""The one trial loop, its policy and statistics, and the search for the fewest changes."""
