# MLPerf HPC's CosmoFlow: 128 x 128 x 128 x 4 particle counts in each file, with four float targets.
# The reference reads TFRecords, which it cuts from larger HDF5 volumes with these datasets. For
# those volumes, begin the recipe with "random_crop: {size: 128}".
dataset:
  path: /data/cosmoflow/train
  image_field: full
  label_field: unitPar
  axes: dhwc
seed: 0
epochs: 1 # set output.window to stage more during training
batch_size: 4
recipe:
  - log1p
output:
  path: out/cosmoflow
  layout: nhwc # as the reference's model takes it
