"""Turns a whole nest of loops and branches into one persistent kernel."""
