"""Passes that leave less for each iteration of a loop to do."""
