# Full, on texts where each entity is replaced by the same invented one throughout.
extends: full
remedy: pseudonyms
