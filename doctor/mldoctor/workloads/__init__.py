"""What can be timed in an environment: a benchmark, or the user's command."""
