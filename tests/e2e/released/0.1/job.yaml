dataset:
  path: images
seed: 1
batch_size: 4
recipe:
  - random_crop: {size: 48, padding: 4, pad_if_needed: true, padding_mode: reflect}
  - random_resized_crop: {size: 16}
  - random_horizontal_flip: {p: 0.5}
  - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
output:
  path: out
  dtype: uint8
