"""Agent clients: setting them up, and speaking their hook dialects."""
