rollouts: 2000
