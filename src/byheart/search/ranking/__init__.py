"""All scoring policy: which passages are candidates, and how they are weighed."""
