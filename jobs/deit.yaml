# DeiT's recipe, with timm's rand-m9-mstd0.5-inc1. MixUp and CutMix are in prong.torch.
dataset:
  path: /data/imagenet/train
seed: 0
epochs: 1 # the recipe trains for 300 epochs; set output.window to stage them during training
batch_size: 256
repeats: 3
recipe:
  - random_resized_crop: {size: 224, interpolation: bicubic}
  - random_horizontal_flip
  - timm_rand_augment:
      magnitude: 9
      magnitude_std: 0.5
      increasing: true
      interpolation: bicubic
      fill: [124, 116, 104] # the mean colour, in pixel values
  - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  - random_erasing: {p: 0.25, scale: [0.02, 1/3], ratio: [0.3, 10/3], value: random}
output:
  path: out/deit
  dtype: uint8 # a quarter of the bytes of float32; the data loader normalises
