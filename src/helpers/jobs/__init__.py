"""How a notebook finds its study, reads the earlier results and stores its own."""
