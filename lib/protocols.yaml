# How a data set becomes training, development and test rows. lib/protocols.py describes the fields.
default: {}
fixed: {given_splits: required}
cv5: {given_splits: ignored, folds: 5}

# The published split where there is one, otherwise cross-validation. No text is rejected.
paper-a:
  folds: 5
  settings:
    false_reject: 0
    tuning: {batch_size: 32, epochs: 100, patience: 10, stop_on: held_out, schedule: constant, typos: 0}

paper-b-1:
  regime: {n_known: 12, n_unknown: 2, n_train: 400, n_dev: 100, n_test: 100, class_size: [50, 50]}
  settings: &paper-b
    cleaning: {paths: true, digits: true}
    tuning: {epochs: 50, patience: 10, stop_on: held_out, typos: 0}
    decision: {k: 5, k_limit: smallest_class, local: false}
paper-b-2:
  regime: {n_known: 12, n_unknown: 2, n_train: 80, n_dev: 20, n_test: 20, class_size: [10, 10]}
  settings: *paper-b
paper-b-3:
  regime: {n_known: 12, n_unknown: 2, n_train: 825, n_dev: 206, n_test: 107, class_size: [53, 226]}
  settings: *paper-b
paper-b-4:
  regime: {n_known: 80, n_unknown: 7, n_train: 1468, n_dev: 366, n_test: 248, class_size: [1, 226]}
  settings: *paper-b

textoir-25: {known_share: 0.25}
textoir-50: {known_share: 0.5}
textoir-75: {known_share: 0.75}
