# Embedded models: no key is needed. They download about 4.4 GB, once.
task: [local/HuggingFaceTB/SmolLM2-360M-Instruct]
reflect: [local/HuggingFaceTB/SmolLM2-135M-Instruct, local/HuggingFaceTB/SmolLM2-360M-Instruct]
holdout: [local/HuggingFaceTB/SmolLM2-1.7B-Instruct]
# Dollars per million tokens for each billion parameters. Nobody is paid: it only ranks agents by cost.
notional_price_per_billion: 0.02
