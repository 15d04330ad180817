"""Why one machine, or one Python, is slower than another."""
