"""Takes secrets and names out of text. It needs only the standard library, as an error line does."""
