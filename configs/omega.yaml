# Fine-tune only the hyperedge weights of Li et al.'s method:
#   torchsal fit --config omega --data.train DUTS-train --data.val DUTS-val
model: chm
out: runs/omega
seed: 0
monitor: max_f
train:
  parameters: [omega_e]
  lr: 0.05
  loss: {bce: 1.0, iou: 1.0}
data:
  size: [150, 200]
  batch_size: 16
  cache: true
  augment: {flip: 0.5}
trainer:
  max_epochs: 2
