# The HDF5 files that trainers read.
prong_sources(prong
  io/output/hdf5_rows.c
  io/output/segment.c
  io/output/segment_check.c
  io/output/segment_format.c
  src/commands/verify.c)
