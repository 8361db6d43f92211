"""Turns calls into graphs, hands them to devices, and caches the result."""
