"""Finds the changes that break a job, by running it in images that have some of them."""
