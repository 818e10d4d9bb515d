# MLPerf's 3D U-Net: KiTS19 as its reference preprocesses it, with a volume of its own size in each
# case_N_x.npy, and the mask in case_N_y.npy.
dataset:
  path: /data/kits19
  label_field: "*_y.npy"
  axes: cdhw
  # select: train.txt # names such as case_00001_x; without it, the evaluation cases are used too
seed: 0
epochs: 1 # set output.window to stage more during training
batch_size: 2
recipe:
  - random_foreground_crop: {size: 128, p: 0.4}
  - random_depth_flip: {p: 0.3333333}
  - random_vertical_flip: {p: 0.3333333}
  - random_horizontal_flip: {p: 0.3333333}
  - gain: {factor: [1.7, 2.3], p: 0.1} # the reference multiplies by 1 plus a draw from [0.7, 1.3]
  - gaussian_noise: {sigma: [0, 0.1], p: 0.1}
output:
  path: out/unet3d
