# The encoder alone, from which fused starts. `python -m experiments.train_shipped` runs it.
model: fused
weights: untrained
options: {layers: [], size: 64, level: false}
out: runs/fused-encoder
seed: 0
train:
  lr: 0.008
  weight_decay: 0.05
  warmup: 0.03
data:
  size: [64, 64]
  batch_size: 32
  cache: true
  augment: {flip: 0.5, crop: 0.35, brightness: 0.3, contrast: 0.3, saturation: 0.4, shuffle_channels: 0.1}
trainer:
  max_epochs: 160
  check_val_every_n_epoch: 20
