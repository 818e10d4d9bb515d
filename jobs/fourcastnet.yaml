# FourCastNet's backbone: a year of ERA5 in each file, as [steps, 21, 721, 1440] floats. The target
# is the state six hours later.
# First make the files that normalize names: prong stats jobs/fourcastnet.yaml -o stats/fourcastnet
dataset:
  path: /data/era5/train
  image_field: fields
  axes: chw
  steps_ahead: 1 # a year's last step is no input; the reference makes it its own target
seed: 0
epochs: 1 # set output.window to stage more during training
batch_size: 1
recipe:
  - select_channels:
      channels: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
  - pad: {padding: [0, 0, 0, -1]} # drops the last latitude, which leaves 720
  - normalize: {mean: stats/fourcastnet/mean.npy, std: stats/fourcastnet/std.npy}
  # The reference's options roll and add_noise, which are off by default, are random_roll and
  # gaussian_noise here.
output:
  path: out/fourcastnet
