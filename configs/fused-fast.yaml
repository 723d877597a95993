# The main stage of fused-fast. fused-fast-grey.yaml continues from here.
model: fused-fast
weights: untrained
options: {level: false}
out: runs/fused-fast
seed: 0
train:
  lr: 0.008
  constants_lr: 0.01
  weight_decay: 0.05
  loss: {bce: 0.7, iou: 1.0}
data:
  size: [176, 176]  # well above the working size, or resampling twice would blur the texture cues
  batch_size: 16
  cache: true
  augment: {flip: 0.5, crop: 0.2, brightness: 0.15, saturation: 0.2}
trainer:
  max_epochs: 24
  check_val_every_n_epoch: 4
