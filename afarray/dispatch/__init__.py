"""The unified dispatcher: backend libraries, their devices, and who is active."""
