"""Models, and the fast ways to run them. Everything that imports torch is here."""
