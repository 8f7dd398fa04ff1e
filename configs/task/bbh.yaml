# @package _global_
# BIG-Bench Hard. The other subsets are object_counting and sports_understanding.
dataset:
  name: bbh
  subset: boolean_expressions
