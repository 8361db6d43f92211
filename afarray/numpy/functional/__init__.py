"""Functions that apply other functions, choose between cases, and describe whole arrays."""
