"""A toy library that mldoctor imports only for a reason."""

__version__ = "1.0"
