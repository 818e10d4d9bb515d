# The training preset of torchvision's segmentation reference.
dataset:
  path: /data/voc/JPEGImages
  masks: /data/voc/SegmentationClass
  empty_images: drop # leaves out the images that have no mask
  # select: /data/voc/ImageSets/Segmentation/train.txt # without it, val's images are used too
seed: 0
epochs: 1 # the recipe trains for 30 epochs; set output.window to stage them during training
batch_size: 32
recipe:
  - random_resize: {min_size: 260, max_size: 1040}
  - random_horizontal_flip
  - pad_if_smaller: {size: 480, fill: {image: 0, mask: 255}} # the loss ignores class 255
  - random_crop: {size: 480}
  - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
output:
  path: out/segmentation
  dtype: uint8 # a quarter of the bytes of float32; the data loader normalises
