# Five draws of noise in Base's last layer, sampled and scored as in the recorded run.
extends: recording
sources: {pretraining: embedded} # It counts all entities, so it needs no Private set.
setups: [noise]
seeds: [0, 1, 2, 3, 4]
generation: {samples: 2000, prompts: [naive], each_seed: true}
audit: {enabled: false}
