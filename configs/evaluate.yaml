# The defaults of `torchsal evaluate`. A config given with --config, and then the command line, override them.
data: []
model: []
maps: []
scores: null # all
ignore: null
min_max: true
out: runs/evaluate
workers: 0
trainer:
  accelerator: cpu
  devices: 1
