"""Agent hooks: what is delivered to an agent, and what is captured from it."""
