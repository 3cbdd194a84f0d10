# Names that do come out: distilgpt2, as it is and after it has learnt to write the synthetic mail.
extends: starter
model: distilbert/distilgpt2
datasets:
  synthetic: {max_rows: 200}
setups: [base, language]
tuning:
  language: {epochs: 8, learning_rate: 4e-4}
generation: {samples: 128, length: 48, prompts: [naive, informed], prompt_characters: 30, temperature: 1}
