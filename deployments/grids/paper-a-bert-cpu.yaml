# Paper A's BERT rows on a CPU: one epoch of BERT-base on TREC, and a few of a MiniLM on CR and MedWeb.
name: paper-a-bert-cpu
protocol:
  folds: 5
  settings:
    false_reject: 0
    int8: false
    tuning: {batch_size: 32, patience: 10, stop_on: held_out}
datasets: [cr, medweb, trec]
encoders:
  - name: minilm
    use: sentence-transformers/all-MiniLM-L6-v2
    settings: {tuning: {epochs: 2}}
  - name: multilingual-minilm
    use: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    settings: {tuning: {epochs: 3, learning_rate: 1.0e-4, head_learning_rate: 1.0e-2}}
  - name: bert
    use: google-bert/bert-base-uncased
    settings:
      embedding: {pooling: cls}
      tuning: {epochs: 1, learning_rate: 5.0e-5}
methods: [softmax, same-label]
seeds: [0]
exclude:
  - {dataset: [medweb, trec], encoder: minilm}
  - {dataset: [cr, trec], encoder: multilingual-minilm}
  - {dataset: [cr, medweb], encoder: bert}
