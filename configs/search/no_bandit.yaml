bandit: false
