# MLPerf HPC's DeepCAM: 768 x 1152 x 16 floats in each file, with a mask of three classes.
# First make the files that normalize names: prong stats jobs/deepcam.yaml -o stats/deepcam
dataset:
  path: /data/deepcam/train
  image_field: climate/data
  label_field: climate/labels_0
  axes: hwc
seed: 0
epochs: 1 # set output.window to stage more during training
batch_size: 2
recipe:
  # As in the reference, this takes each channel to [0, 1].
  - normalize: {mean: stats/deepcam/min.npy, std: stats/deepcam/range.npy}
output:
  path: out/deepcam
