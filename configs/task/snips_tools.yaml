# @package _global_
# SNIPS with its 7 intents as tools, and their slots as arguments.
dataset:
  name: snips_tools
