# The standard ImageNet training recipe. Batches are staged as uint8, and the loader normalises.
dataset:
  path: /data/imagenet/train
seed: 0
epochs: 1 # an epoch of ImageNet takes 193 GB
shuffle: true
batch_size: 256
recipe:
  - random_resized_crop: {size: 224}
  - random_horizontal_flip: {p: 0.5}
  - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
output:
  path: out/imagenet-train
  dtype: uint8
