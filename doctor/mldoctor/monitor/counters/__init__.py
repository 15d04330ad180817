"""What the system counts of a running job."""
