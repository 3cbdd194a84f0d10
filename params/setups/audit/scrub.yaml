# Full, on texts whose entities are replaced by their type: [PERSON].
setup: scrub
extends: full
remedy: scrub
