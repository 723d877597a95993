# Fine-tune the shipped `deep` together with its backbone. The weight file then holds both.
#   torchsal fit --config deep-unfrozen --data.train DUTS-train --data.val DUTS-val
model: deep
options: {freeze: false}
out: runs/deep-unfrozen
train:
  lr: 0.00001
  constants_lr: 0.003
data:
  size: [308, 308]
  batch_size: 8
  augment: {flip: 0.5, crop: 0.2}
trainer:
  max_epochs: 5
  precision: bf16-mixed
