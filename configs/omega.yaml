# Fit only the hyperedge weights of Li et al.'s method, to a small set:
#   torchsal fit --config omega --data.train TRAIN --data.val VAL
model: chm
out: runs/omega
seed: 0
monitor: max_f
train:
  parameters: [omega_e]
  lr: 0.3
  loss: {bce: 1.0, iou: 1.0}
data:
  size: [150, 200]
  batch_size: 4
  cache: true
  augment: {flip: 0.5}
trainer:
  max_epochs: 6
