"""`preflight`: requirements, and whether a machine meets them."""
