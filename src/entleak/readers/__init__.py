"""Read labelled texts from files as users save them."""
