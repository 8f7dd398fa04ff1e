# @package _global_
# Questions to a bank, in 10 of Banking77's intents.
dataset:
  name: banking10
