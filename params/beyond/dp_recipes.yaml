# Does a DP model that keeps its accuracy still write fewer names? Three models of each recipe.
extends: recording
setups: [base, full, partial, dp, dp_paper_steps, dp_tuned]
generation: {samples: 2000, prompts: [naive], each_seed: true}
