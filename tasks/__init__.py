"""The steps of the flows, and the only code that touches Ray, MLflow, S3 or the network."""
