"""Passes from a graph of whole arrays to another."""
