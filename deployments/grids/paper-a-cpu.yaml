# Paper A's BiGRU and HAN rows on a CPU: the encoders' own few epochs, of which the best on the development
# rows is kept. Three seeds on TREC and MedWeb; one seed or fold elsewhere, and for eq. 9 as printed.
name: paper-a-cpu
protocol:
  folds: 5
  settings:
    false_reject: 0
    tuning: {patience: 10, stop_on: held_out}
datasets: [trec, medweb, mr, cr, sst2-sentences, sst5, subj, arxiv-daily]
encoders:
  - bigru
  - {use: han, settings: {tuning: {epochs: 5}}}
methods:
  - softmax
  - same-label
  - {name: same-label-eq9, use: same-label, settings: {loss: {candidates: paper}}}
seeds: [0, 1, 2]
exclude:
  - {dataset: arxiv-daily, encoder: bigru}
  - {dataset: [mr, cr, sst2-sentences, sst5, trec, subj, medweb], encoder: han}
  - {dataset: [mr, cr, sst2-sentences, sst5, subj, arxiv-daily], method: same-label-eq9}
  - {dataset: [mr, cr, sst2-sentences, sst5, subj, arxiv-daily], seed: [1, 2]}
  - {method: same-label-eq9, seed: [1, 2]}
