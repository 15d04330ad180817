"""The trial loop, its policy and statistics, and the experiments on benchmarks and commands."""
