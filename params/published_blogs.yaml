# The blogs' column of the paper's Table 3, by its recipe. It needs a GPU.
extends: paper
datasets:
  blogs:
    tuning:
      dp: {target_epsilon: 7.38}
setups: [full, partial, dp]
seeds: [0, 1, 2]
training: {cache_frozen: true}
generation: {prompts: []}
audit: {enabled: false}
hardware: {precision: auto}
