# Full, on texts where each entity is replaced by the same invented one throughout.
setup: pseudonyms
extends: full
remedy: pseudonyms
