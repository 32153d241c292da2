# Paper A in full, for a GPU pool: 150 cells. MedWeb en and zh are given out on application; docs/papers.md
# shows how to add them, and the paper's larger arXiv set.
name: paper-a
protocol: paper-a
datasets: [mr, cr, sst2, sst5, trec, subj, medweb, arxiv-daily]
encoders:
  - name: bert
    use: google-bert/bert-base-uncased
    settings: &bert
      embedding: {pooling: cls}
      tuning: {learning_rate: 2.0e-5, head_learning_rate: 1.0e-3}
    resources: {gpus: 0.5}
  - {name: multilingual-bert, use: google-bert/bert-base-multilingual-cased, settings: *bert, resources: {gpus: 0.5}}
  - &recurrent
    use: bigru
    settings:
      tuning: {learning_rate: 1.0e-3, head_learning_rate: 1.0e-3}
    resources: {gpus: 0.25}
  - {<<: *recurrent, use: han}
methods:
  - softmax
  - {use: same-label, settings: {loss: {candidates: paper}}}
seeds: [0, 1, 2, 3, 4]
exclude:
  - {dataset: [medweb, arxiv-daily], encoder: bert}
  - {dataset: [mr, cr, sst2, sst5, trec, subj, arxiv-daily], encoder: multilingual-bert}
  - {dataset: arxiv-daily, encoder: bigru}
  - {dataset: [mr, cr, sst2, sst5, trec, subj, medweb], encoder: han}
