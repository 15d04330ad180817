"""One reader for each format that lists packages, for `preflight` and `compare` alike."""
