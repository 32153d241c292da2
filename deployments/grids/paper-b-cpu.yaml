# Paper B on a CPU: a MiniLM in place of BERT, five epochs in batches of 16, three seeds.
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
  tuning: {epochs: 5, batch_size: 16, learning_rate: 5.0e-5, patience: 0}
seeds: [0, 1, 2]
exclude:
  - {encoder: [tfidf, fasttext, use], method: [adacos, confidence]}
baseline: {encoder: minilm, method: frozen}
metrics: [auroc, oracle_accuracy]
