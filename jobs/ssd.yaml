# The "ssd" preset of torchvision's detection reference.
dataset:
  path: /data/coco/train2017
  annotations: /data/coco/annotations/instances_train2017.json
  targets: [boxes]
seed: 0
epochs: 1 # the recipe trains for 120 epochs; set output.window to stage them during training
batch_size: 32
recipe:
  - random_photometric_distort
  - random_zoom_out: {fill: [123, 117, 104]}
  - random_iou_crop
  - random_horizontal_flip
  - sanitize_bounding_boxes # drops the boxes that the crop has cut off
  - resize: {size: [300, 300]} # the reference leaves this to the model, SSD300
  - normalize: {mean: 0, std: 1} # torchvision's detectors take [0, 1], and normalise it themselves
output:
  path: out/ssd
  dtype: uint8 # a quarter of the bytes of float32; the data loader scales
