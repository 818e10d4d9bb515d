# CIFAR-10: a padded crop, a flip, and DeVries and Taylor's cutout.
dataset:
  path: /data/cifar-10-batches-bin/data_batch_*.bin
seed: 0
epochs: 1 # the recipe trains for 200 epochs; set output.window to stage them during training
batch_size: 256
recipe:
  - random_crop: {size: 32, padding: 4}
  - random_horizontal_flip
  - normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.2470, 0.2435, 0.2616]}
  - cutout: {size: 16}
output:
  path: out/cifar
  dtype: uint8 # a quarter of the bytes of float32; the data loader normalises
