"""Agent hooks: what is delivered to an agent unasked, and what is captured from it."""
