# Paper B on a CPU: a MiniLM in place of BERT, with the default training and cleaning. Three seeds in regime 1,
# and one in the others.
name: paper-b-cpu
datasets:
  - {name: 1-balanced, use: jmmlu, protocol: paper-b-1}
  - {name: 2-few, use: jmmlu, protocol: paper-b-2}
  - {name: 3-imbalanced, use: massive-ja, protocol: paper-b-3}
  - {name: 4-long-tail, use: jaquad, protocol: paper-b-4}
encoders:
  - {name: minilm, use: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2}
  - tfidf
  - fasttext
  - {name: use, use: sentence-transformers/distiluse-base-multilingual-cased-v2}
methods:
  - adacos
  - frozen
  - {name: confidence, use: softmax}
settings:
  int8: false
  cleaning: {digits: false}
  tuning: {epochs: null, patience: null}
seeds: [0, 1, 2]
exclude:
  - {encoder: [tfidf, fasttext, use], method: [adacos, confidence]}
  - {seed: [1, 2], dataset: [2-few, 3-imbalanced, 4-long-tail]}
baseline: {encoder: minilm, method: frozen}
metrics: [auroc, oracle_accuracy]
