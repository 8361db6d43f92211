"""The third form: a kernel as loops, lanes, local memory and barriers."""
