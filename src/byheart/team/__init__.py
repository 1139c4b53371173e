"""Team notes: Markdown files in the working tree, which git carries between people."""
