"""The methods: text, encoders, losses, the index, thresholds and the saved model. No services."""
