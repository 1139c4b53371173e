"""The engine: remembering, recalling and forgetting, for one caller at a time."""
