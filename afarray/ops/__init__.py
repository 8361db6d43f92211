"""Declarations of the primitives, with their type rules."""
