# The first half of `deep`: its head alone, on cached features. deep.yaml continues from here.
#   torchsal fit --config deep-head --data.train DUTS-train --data.val DUTS-val
# For another backbone, add for example: --options.backbone resnet18.a1_in1k --options.stages [1,2,3,4]
model: deep
weights: untrained
options: {refine: false, dropout: 0.15}
out: runs/deep-head
seed: 0
monitor: max_f
train:
  lr: 0.004
  weight_decay: 0.05
  val_keys: [max_f, max_f_of_mean_pr, mae, iou]
data:
  size: [308, 308]
  batch_size: 8
  cache: true
  augment: {flip: 0}
trainer:
  max_epochs: 7
  check_val_every_n_epoch: 4
  precision: bf16-mixed
  callbacks:
    - class_path: torchsal.lightning.feature_cache.FeatureCache
      init_args: {folder: runs/features}
