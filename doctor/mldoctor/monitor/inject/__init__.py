"""What `watch --deep` puts into a job."""
