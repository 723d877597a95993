# Learn to find objects from a folder of photos with no masks. Each epoch is one round of labelling:
#   torchsal fit --config self-train --data.train my-photos
model: deep-labelfree
weights: untrained
options: {head: [5, 8, 11]}
self_train: true
out: runs/self-train
seed: 0
report: true
train:
  lr: 0.003
  weight_decay: 0.05
  loss: {bce: 0.2, iou: 1.0}
data:
  size: [224, 224]
  batch_size: 8
trainer:
  max_epochs: 3
