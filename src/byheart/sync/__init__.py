"""Moving records between stores: export, backup, folder sync and migration."""
