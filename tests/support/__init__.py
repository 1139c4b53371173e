"""What the tests share: front doors, fake models and servers."""
