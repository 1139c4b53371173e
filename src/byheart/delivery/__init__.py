"""Memory that arrives by itself: what hooks deliver to an agent, and what they capture."""
