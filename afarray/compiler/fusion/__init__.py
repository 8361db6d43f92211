"""Passes that make a program of a graph."""
