"""Load models and run them. Everything that imports torch is here."""
