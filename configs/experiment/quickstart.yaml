# @package _global_
# What `evoforge run` does when it is given nothing.
defaults:
  - override /task: quickstart
  - override /models: smollm2
  - override /budget: quick
