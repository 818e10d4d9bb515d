# The standard ImageNet evaluation recipe. Nothing in it is random, so one epoch can be reused.
dataset:
  path: /data/imagenet/val
epochs: 1
shuffle: false
batch_size: 256
recipe:
  - resize: {size: 256}
  - center_crop: {size: 224}
  - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
output:
  path: out/imagenet-eval
  dtype: uint8
