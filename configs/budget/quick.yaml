rollouts: 600
