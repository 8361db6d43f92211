"""Functions that make arrays: from data, from a rule, or from a file."""
