# Full, with the embeddings left as they were pre-trained.
extends: full
trainable: all_but_embeddings
