# The defaults of `torchsal evaluate`. A config given with --config, and then the command line, override them.
data: null
model: []
maps: []
scores: null # all
out: runs/evaluate
workers: 0
trainer:
  accelerator: cpu
  devices: 1
