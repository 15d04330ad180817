"""What a user can require of a machine, and whether it is met."""
