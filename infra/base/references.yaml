# So that an overlay's `images` reach the flow runs too.
images:
  - {kind: Deployment, path: spec/template/metadata/annotations/flow-image}
