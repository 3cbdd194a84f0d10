"""Where the study's inputs are, and how its public texts and ready lists are read."""
