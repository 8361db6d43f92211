"""The built-in backend libraries. Only the loader imports them, by path."""
