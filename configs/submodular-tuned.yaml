# Makes create_model("submodular", weights="tuned"): every constant, and a learned prior.
model: submodular
options: {learned_prior: true, release: 0.2.0}  # it starts from the defaults of that release
out: runs/submodular-tuned
seed: 0
train:
  lr: 0.01
  constants_lr: 0.02
  loss: {bce: 0.5, iou: 1.0, margin: 0.01}
data:
  size: [112, 112]
  batch_size: 8
  cache: true
  augment: {flip: 0.5}
trainer:
  max_epochs: 3
  check_val_every_n_epoch: 3
