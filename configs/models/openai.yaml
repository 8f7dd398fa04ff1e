# Needs OPENAI_API_KEY.
task: [openai/gpt-4o-mini]
reflect: [openai/gpt-4o]
holdout: []
