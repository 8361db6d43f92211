"""Exchange with the world outside afarray."""
