# The smallest embedded model alone, for trying things out.
task: [local/HuggingFaceTB/SmolLM2-135M-Instruct]
reflect: [local/HuggingFaceTB/SmolLM2-135M-Instruct]
holdout: []
