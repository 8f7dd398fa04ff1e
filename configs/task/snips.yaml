# @package _global_
# Requests to a voice assistant, in 7 intents.
dataset:
  name: snips
