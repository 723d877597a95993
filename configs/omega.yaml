# Fit the hyperedge weights of Li et al.'s method to a small set, of which a fifth chooses the best epoch:
#   torchsal fit --config omega --data.train TRAIN
# The other constants move with them, as omega_e alone gains nothing. For that, add --train.parameters omega_e.
model: chm
options:
  bandwidths: [0.045, 0.063, 0.1, 0.133]
  omega_e: [0.5, 1.0, 1.0, 2.5]
out: runs/omega
seed: 0
monitor: max_f
train:
  lr: 0.15
  anchor: 0.003
  loss: {bce: 0.3, iou: 1.0}
data:
  holdout: 0.2
  size: [112, 112]
  batch_size: 8
  cache: true
  augment: {flip: 0.5}
trainer:
  max_epochs: 9
  check_val_every_n_epoch: 3
