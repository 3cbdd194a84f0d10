# Full, on texts whose entities are replaced by their type: [PERSON].
extends: full
remedy: scrub
