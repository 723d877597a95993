# A short run of fused, from the same encoder, for each row of the ablation in docs/results.md.
model: fused
weights: untrained
options: {level: false}
out: runs/fused-ablation
seed: 0
train:
  lr: 0.005
  constants_lr: 0.01
  weight_decay: 0.05
  loss: {bce: 0.7, iou: 1.0, auxiliary: 0.3}
data:
  size: [200, 200]  # well above the working size, or resampling twice would blur the texture cues
  batch_size: 12
  cache: true
  augment: {flip: 0.5, crop: 0.3, brightness: 0.2, contrast: 0.2, saturation: 0.3}
trainer:
  enable_progress_bar: false
  max_epochs: 2
