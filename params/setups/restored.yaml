# The model that the verdict is about, with the base's word embeddings put back.
trainable: none
remedy: restore
