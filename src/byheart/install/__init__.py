"""Writes byheart into the configuration of agent clients, and takes it out again."""
