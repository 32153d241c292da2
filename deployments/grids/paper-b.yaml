# Paper B in full, for a GPU pool: its six models in its four regimes, 120 cells. Public data stands in for
# Yahoo! Chiebukuro. The BERT's tokenizer needs `pip install unidic-lite` on every node.
name: paper-b
datasets:
  - {name: 1-balanced, use: jmmlu, protocol: paper-b-1}
  - {name: 2-few, use: jmmlu, protocol: paper-b-2}
  - {name: 3-imbalanced, use: massive-ja, protocol: paper-b-3}
  - {name: 4-long-tail, use: jaquad, protocol: paper-b-4}
encoders:
  - {name: bert, use: cl-tohoku/bert-base-japanese-v2, resources: {gpus: 0.5}}
  - tfidf
  - fasttext
  - {name: use, use: sentence-transformers/distiluse-base-multilingual-cased-v2, resources: {gpus: 0.25}}
methods:
  - use: adacos
    settings:
      tuning: {batch_size: 4, learning_rate: 5.0e-5}
  - frozen
  - name: confidence
    use: softmax
    settings:
      tuning: {batch_size: 32, learning_rate: 5.0e-5, weight_decay: 0, schedule: constant}
seeds: [0, 1, 2, 3, 4]
exclude:
  - {encoder: [tfidf, fasttext, use], method: [adacos, confidence]}
baseline: {encoder: bert, method: frozen}
metrics: [auroc, oracle_accuracy]
