# Full, with the embeddings left as they were pre-trained.
setup: frozen_embeddings
extends: full
trainable: all_but_embeddings
