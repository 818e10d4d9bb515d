# DINO's multi-crop: two global views and eight local ones, from one decode.
dataset:
  path: /data/imagenet/train
seed: 0
epochs: 1 # the recipe trains for 100 epochs; set output.window to stage them during training
batch_size: 256
recipe:
  - views:
      - recipe:
          - &global
            random_resized_crop: {size: 224, scale: [0.4, 1.0], interpolation: bicubic}
          - &flip_and_color
            compose:
              transforms:
                - random_horizontal_flip
                - random_apply:
                    p: 0.8
                    transforms:
                      - color_jitter: {brightness: 0.4, contrast: 0.4, saturation: 0.2, hue: 0.1}
                - random_grayscale: {p: 0.2}
          - pillow_gaussian_blur: {radius: [0.1, 2.0], p: 1.0}
      - recipe:
          - *global
          - *flip_and_color
          - pillow_gaussian_blur: {radius: [0.1, 2.0], p: 0.1}
          - random_solarize: {threshold: 128, p: 0.2}
      - count: 8
        recipe:
          - random_resized_crop: {size: 96, scale: [0.05, 0.4], interpolation: bicubic}
          - *flip_and_color
          - pillow_gaussian_blur: {radius: [0.1, 2.0], p: 0.5}
  - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
output:
  path: out/dino
  dtype: uint8 # a quarter of the bytes of float32; the data loader normalises
