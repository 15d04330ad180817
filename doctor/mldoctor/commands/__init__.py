"""Each command, as a short composition: gather, evaluate, prove and resolve."""
