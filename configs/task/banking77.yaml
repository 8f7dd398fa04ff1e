# @package _global_
# Questions to a bank, in 77 intents.
dataset:
  name: banking77
