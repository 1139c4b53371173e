"""Wires one engine to the surfaces."""
