"""Other memory servers' tools, as views of byheart's own model. The core never imports them.

Where such a tool is byheart's own feature too, as scanning is, it is in `operations`.
"""
