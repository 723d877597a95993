# `deep`: the head of deep-head.yaml, trained on through the refiner.
#   torchsal fit --config deep --data.train DUTS-train --data.val DUTS-val
model: deep
weights: runs/deep-head/weights.pt
options: {refine: true}
out: runs/deep
seed: 1
monitor: max_f
train:
  lr: 0.0003
  constants_lr: 0.03
  weight_decay: 0.05
  val_keys: [max_f, max_f_of_mean_pr, mae, iou]
data:
  size: [308, 308]
  batch_size: 8
  augment: {flip: 0}
trainer:
  max_epochs: 1
  limit_train_batches: 160
  precision: bf16-mixed
  callbacks:
    - class_path: torchsal.lightning.feature_cache.FeatureCache
      init_args: {folder: runs/features}
