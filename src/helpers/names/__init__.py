"""Find entities in texts, and match them."""
