# Full, on one copy of each text.
extends: full
remedy: deduplicate
