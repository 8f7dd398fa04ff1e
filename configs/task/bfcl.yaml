# @package _global_
# The Berkeley Function Calling Leaderboard's `multiple` category: each question has its own tools.
dataset:
  name: bfcl
