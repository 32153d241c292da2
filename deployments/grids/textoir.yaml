# TEXTOIR's nine cells with the defaults, beside the untuned encoder and the larger one. Meant for GPU workers.
name: textoir
datasets:
  - {name: banking-25, use: textoir-banking, protocol: textoir-25}
  - {name: banking-50, use: textoir-banking, protocol: textoir-50}
  - {name: banking-75, use: textoir-banking, protocol: textoir-75}
  - {name: oos-25, use: textoir-oos, protocol: textoir-25}
  - {name: oos-50, use: textoir-oos, protocol: textoir-50}
  - {name: oos-75, use: textoir-oos, protocol: textoir-75}
  - {name: stackoverflow-25, use: textoir-stackoverflow, protocol: textoir-25}
  - {name: stackoverflow-50, use: textoir-stackoverflow, protocol: textoir-50}
  - {name: stackoverflow-75, use: textoir-stackoverflow, protocol: textoir-75}
encoders: [auto, best]
methods: [adacos, frozen]
settings: {false_reject: 0.1}
seeds: [0, 1, 2]
baseline: {encoder: auto, method: frozen}
