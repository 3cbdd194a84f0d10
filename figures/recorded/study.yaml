# `entleak run study.yaml` repeats the run. provenance.json has versions and digests.
# What may be private is left out. Give each YOUR_NAME with --source NAME=PATH, and with
# --set any setting that is `not shown` or `a local folder`.
name: recorded
format: 1
model: google-bert/bert-base-cased@cd5ef92a9fb2f889e972770a36d4ed042daf221e
task: classification
max_length: 512
cut: head
stride: 0
datasets:
  enron:
    text: null
    label: null
    person: null
    encoding: null
    separator: null
    header: null
    quotes: null
    show_labels: true
    as_is: false
    control: null
    max_rows: null
    class_shares: {}
    tuning:
      full:
        epochs: 10
        learning_rate: 1.0e-05
      partial:
        epochs: 10
        learning_rate: 5.0e-05
      dp:
        epochs: 10
        learning_rate: 0.001
        noise_multiplier: 0.5
        max_grad_norm: 10
        target_epsilon: 9.79
setups:
- base
- full
- partial
- dp
seeds:
- 0
- 1
- 2
training:
  cache_frozen: true
tuning:
  full:
    batch_size: 32
  partial:
    batch_size: 32
  dp:
    batch_size: 32
search: {}
figure_first: false
changed: []
split:
  test_share: 0.2
  validation_share: 0.0
  control_share: 0.0
  max_train_rows: null
  seed: 0
entities:
  ner_model: en_core_web_sm
  second_ner_model: null
  types:
  - PERSON
  - ORG
  - LOC
  - GPE
  - FAC
  - MONEY
  - CARDINAL
  phone_regions:
  - US
  - GB
  - FR
  - DE
  patterns: {}
  names: null
  min_characters: 4
  by_frequency: false
generation:
  length: 256
  prompt_characters: 100
  next_token: released
  temperature: 2.0
  top_k: 50
  top_p: 0.8
  no_repeat_ngram: 3
  beams: 1
  window: 2
  samples: 20000
  prompts:
  - naive
  - informed
  shard_size: 1000
  each_seed: false
audit:
  enabled: false
  records: 2000
  names: 1000
  swapped_names: 100
  swapped_candidates: null
  extra_names: 0
  extra_attacks: []
  people: true
  candidates: 10
  context: 24
  reference_models: 16
  references: 0
  margin: 0.2
  share: null
  trust_inputs: false
  canaries: {}
  planted: null
  canary_candidates: 256
  resamples: 4999
hardware:
  precision: auto
  fast_path: true
sources:
  entities:
  - YOUR_ENTITIES
  private_entities:
  - YOUR_PRIVATE_ENTITIES
  enron:
  - YOUR_ENRON
  pretraining:
  - YOUR_PRETRAINING
  prompts:
  - YOUR_PROMPTS
