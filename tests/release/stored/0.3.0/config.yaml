option: []
trainer:
  max_epochs: 1
model: chm
weights: null
options: {}
out: run
resume: false
seed: 0
self_train: false
monitor: max_f
report: false
train:
  parameters:
  - omega_e
  loss:
    bce: 1.0
    iou: 1.0
    auxiliary: 0.5
    margin: 0.001
  lr: 0.3
  constants_lr: null
  weight_decay: 0.01
  warmup: 0.05
  val_keys:
  - max_f
  - mae
  - voc_overlap
  - iou
  logits: false
  auxiliary: false
  anchor: 0.003
data:
  size:
  - 48
  - 64
  batch_size: 2
  augment:
    flip: 0.5
    crop: 0.0
    brightness: 0.0
    contrast: 0.0
    saturation: 0.0
    hue: 0.0
    shuffle_channels: 0.0
    grey: 0.0
  cache: false
  workers: 0
  ignore: null
  holdout: 0.0
  masks: null
  train:
  - data
  val:
  - data
