"""One folder for each library. docs/plugins.md describes the form."""
