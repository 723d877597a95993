# The first half of `deep-fast`: its head alone, on cached features. deep-fast.yaml continues from here.
#   torchsal fit --config deep-fast-head --data.train DUTS-train --data.val DUTS-val
model: deep-fast
weights: untrained
options: {refine: false, dropout: 0.2}
out: runs/deep-fast-head
seed: 0
monitor: max_f
train:
  lr: 0.004
  weight_decay: 0.05
  val_keys: [max_f, max_f_of_mean_pr, mae, iou]
data:
  size: [256, 256]
  batch_size: 8
  cache: true
  augment: {flip: 0.5}
trainer:
  max_epochs: 10
  check_val_every_n_epoch: 5
  precision: bf16-mixed
  callbacks:
    - class_path: torchsal.lightning.feature_cache.FeatureCache
      init_args: {folder: runs/features}
