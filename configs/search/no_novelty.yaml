novelty: false
