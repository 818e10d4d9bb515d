# The "multiscale" preset of torchvision's detection reference. Samples keep their own sizes, and
# the data loader pads each batch.
dataset:
  path: /data/coco/train2017
  annotations: /data/coco/annotations/instances_train2017.json
seed: 0
epochs: 1 # the recipe trains for 26 epochs; set output.window to stage them during training
batch_size: 16
recipe:
  - random_shortest_size:
      min_size: [480, 512, 544, 576, 608, 640, 672, 704, 736, 768, 800]
      max_size: 1333
  - random_horizontal_flip
  - sanitize_bounding_boxes
  - normalize: {mean: 0, std: 1} # torchvision's detectors take [0, 1], and normalise it themselves
output:
  path: out/coco-multiscale
  dtype: uint8 # a quarter of the bytes of float32; the data loader scales
