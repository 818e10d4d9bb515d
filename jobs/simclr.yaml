# SimCLR: two views of each image, from one decode.
dataset:
  path: /data/imagenet/train
seed: 0
epochs: 1 # the recipe trains for 100 epochs; set output.window to stage them during training
batch_size: 256
recipe:
  - views:
      - count: 2
        recipe:
          - random_resized_crop: {size: 224}
          - random_horizontal_flip
          - random_apply:
              p: 0.8
              transforms:
                - color_jitter: {brightness: 0.8, contrast: 0.8, saturation: 0.8, hue: 0.2}
          - random_grayscale: {p: 0.2}
          - random_apply:
              p: 0.5
              transforms:
                - gaussian_blur: {kernel_size: 23, sigma: [0.1, 2.0]}
  - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
output:
  path: out/simclr
  dtype: uint8 # a quarter of the bytes of float32; the data loader normalises
