# Five draws of noise in Base's last layer, sampled and scored as in the recorded run.
extends: recording
setups: [noise]
seeds: [0, 1, 2, 3, 4]
generation: {samples: 200, prompts: [naive], each_seed: true}
