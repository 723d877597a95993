# Fine-tune a shipped model on a few dozen photos of your own, and compare it with how it began:
#   torchsal fit --config fine-tune --data.train my-photos
model: deep-fast
out: runs/fine-tune
monitor: max_f
report: true
train:
  lr: 0.001
data:
  holdout: 0.2
  size: [288, 288]
  batch_size: 4
  cache: true
  augment: {flip: 0.5}
trainer:
  max_epochs: 15
