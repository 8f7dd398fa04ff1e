# Every key of `evoforge run`, and its default, is in the schema (see docs/configuration.md).
defaults:
  - schema
  - _self_
  - task: null
  - models: null
  - search: default
  - archive: default
  - budget: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  output_subdir: null
  job:
    chdir: false
