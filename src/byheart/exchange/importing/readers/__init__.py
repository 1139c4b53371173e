"""Each reader takes a run and a path, and hands the run what it finds there."""
