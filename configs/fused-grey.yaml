# The last stage of fused, which teaches it photos without colour. Its last epoch is shipped.
model: fused
weights: runs/fused/weights.pt
options: {level: true}
out: runs/fused-grey
seed: 0
train:
  lr: 0.0015
  constants_lr: 0.005
  weight_decay: 0.05
  loss: {bce: 0.7, iou: 1.0, auxiliary: 0.3}
data:
  size: [200, 200]
  batch_size: 16
  cache: true
  augment: {flip: 0.5, crop: 0.2, saturation: 0.2, grey: 0.2}
trainer:
  enable_progress_bar: false
  max_epochs: 3
  check_val_every_n_epoch: 3
