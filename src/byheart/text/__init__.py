"""Text handling that needs no store: secrets, shell lines, dates and front matter."""
