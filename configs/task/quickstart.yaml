# @package _global_
# 400 model-written, model-labelled support messages in 7 classes.
data:
  path: pkg://quickstart/messages.csv
prompt: pkg://quickstart/prompt.md
metric: exact
