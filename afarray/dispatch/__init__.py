"""The unified dispatcher: loading backend libraries, and which one each thread uses."""
