# `deep-fast`: the head of deep-fast-head.yaml, trained on through the refiner.
#   torchsal fit --config deep-fast --data.train DUTS-train --data.val DUTS-val
model: deep-fast
weights: runs/deep-fast-head/weights.pt
options: {refine: true}
out: runs/deep-fast
seed: 1
monitor: max_f
train:
  lr: 0.0003
  constants_lr: 0.03
  weight_decay: 0.05
  val_keys: [max_f, max_f_of_mean_pr, mae, iou]
data:
  size: [256, 256]
  batch_size: 8
  augment: {flip: 0.5}
trainer:
  max_epochs: 1
  limit_train_batches: 160
  precision: bf16-mixed
  callbacks:
    - class_path: torchsal.lightning.feature_cache.FeatureCache
      init_args: {folder: runs/features}
