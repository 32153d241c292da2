"""Tables of texts: reading them as people save them, and writing results."""
