# The last stage of fused-fast, which teaches it photos without colour. Its last epoch is shipped.
model: fused-fast
weights: runs/fused-fast/weights.pt
options: {level: true}
out: runs/fused-fast-grey
seed: 0
train:
  lr: 0.003
  constants_lr: 0.005
  weight_decay: 0.05
  loss: {bce: 0.7, iou: 1.0}
data:
  size: [176, 176]
  batch_size: 16
  cache: true
  augment: {flip: 0.5, crop: 0.2, saturation: 0.2, grey: 0.2}
trainer:
  enable_progress_bar: false
  max_epochs: 5
  check_val_every_n_epoch: 5
