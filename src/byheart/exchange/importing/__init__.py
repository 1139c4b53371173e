"""Bringing in what other programs, and byheart itself, wrote. One pipeline, a reader a format."""
