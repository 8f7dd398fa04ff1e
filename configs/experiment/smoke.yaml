# @package _global_
# The shortest run on a real model: does this installation work?
defaults:
  - override /task: quickstart
  - override /models: smollm2_tiny

budget:
  rollouts: 100
