"""Function transformations."""
