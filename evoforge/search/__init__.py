"""The search: one loop that breeds, evaluates and archives genomes, whatever the task and the models."""
