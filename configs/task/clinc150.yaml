# @package _global_
# Requests in 150 intents. dataset.subset keeps the 15 of one domain, such as banking or travel.
dataset:
  name: clinc150
