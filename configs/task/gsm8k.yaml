# @package _global_
# Grade-school maths problems.
dataset:
  name: gsm8k
