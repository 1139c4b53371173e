"""Status, issues and tasks: what is being worked on, kept beside a project's notes."""
