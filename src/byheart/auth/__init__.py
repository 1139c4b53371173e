"""Who may use the HTTP server: tokens, the password and dashboard sessions."""
