"""The version of afarray."""

__version__ = "0.1.0"
