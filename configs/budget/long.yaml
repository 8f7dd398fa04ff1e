rollouts: 10000
