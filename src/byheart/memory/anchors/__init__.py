"""Anchors tie a note to the code that it cites, so that it is marked when the code changes."""
