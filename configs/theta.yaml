# Fit only theta, the weight of the priors, in Jiang and Davis's method as printed:
#   torchsal fit --config theta --data.train TRAIN --data.val VAL
model: submodular
options: {preset: paper}
out: runs/theta
seed: 0
monitor: max_f
train:
  parameters: [theta]
  lr: 0.3
  loss: {bce: 1.0, iou: 1.0}
data:
  size: [150, 200]
  batch_size: 4
  cache: true
  augment: {flip: 0.5}
trainer:
  max_epochs: 6
