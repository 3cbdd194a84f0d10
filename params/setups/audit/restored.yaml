# The model that the verdict is about, with the base's word embeddings put back.
setup: restored
trainable: none
remedy: restore
