# torchvision's recipe for its IMAGENET1K_V2 ResNet-50. MixUp and CutMix are in prong.torch.
dataset:
  path: /data/imagenet/train
seed: 0
epochs: 1 # the recipe trains for 600 epochs; set output.window to stage them during training
batch_size: 256
repeats: 4
recipe:
  - random_resized_crop: {size: 176}
  - random_horizontal_flip
  - trivial_augment_wide: {interpolation: bilinear}
  - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  - random_erasing: {p: 0.1}
output:
  path: out/resnet-v2
  dtype: uint8 # a quarter of the bytes of float32; the data loader normalises
