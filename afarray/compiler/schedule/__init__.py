"""Chooses how a kernel is spread over a device, and rewrites its statements to match."""
