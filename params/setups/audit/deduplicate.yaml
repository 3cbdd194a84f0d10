# Full, on one copy of each text.
setup: deduplicate
extends: full
remedy: deduplicate
