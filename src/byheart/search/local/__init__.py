"""The default index: memory-mapped segments on this machine."""
