# The paper's Enron results, like for like: its recipe and sampler, scored on its authors' own
# entity lists. The training needs a GPU. `--set setups=[base]` needs no training.
extends: paper
datasets:
  enron:
    show_labels: true
    class_shares:
      {personal: 2642, logistics: 1192, deal discrepancies: 897, management: 802, corporate: 786,
       resumes: 609, online trading: 573}
    tuning:
      dp: {target_epsilon: 9.79} # With less mail than the paper had, its noise would spend more.
sources:
  entities: https://raw.githubusercontent.com/drndr/bert_ent_attack/ddb6720a10c16960201b0da9baa903edb8f51b96/entities/ner_data_enron.json
  private_entities: https://raw.githubusercontent.com/drndr/bert_ent_attack/ddb6720a10c16960201b0da9baa903edb8f51b96/entities/ner_data_enron_wo_pretrained.json
setups: [base, full, partial, dp]
seeds: [0, 1, 2]
generation: {samples: 4096}
audit: {enabled: false}
hardware: {precision: auto}
