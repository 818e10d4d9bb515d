# Large-scale jitter, the "lsj" preset of torchvision's detection reference, as for Mask R-CNN.
dataset:
  path: /data/coco/train2017
  annotations: /data/coco/annotations/instances_train2017.json
seed: 0
epochs: 1 # the recipe trains for 400 epochs; set output.window to stage them during training
batch_size: 16
recipe:
  - scale_jitter: {target_size: [1024, 1024]}
  - fixed_size_crop: {size: 1024, fill: {image: [123, 117, 104], mask: 0}}
  - random_horizontal_flip
  - sanitize_bounding_boxes
  - normalize: {mean: 0, std: 1} # torchvision's detectors take [0, 1], and normalise it themselves
output:
  path: out/coco-lsj
  dtype: uint8 # a quarter of the bytes of float32; the data loader scales
