# The sources of a dataset, and the pack.
prong_sources(prong_core
  io/catalog.c
  io/class_folders.c
  io/pack/index.c
  io/pack/pack.c
  io/pack/part.c
  io/pack/record.c
  io/pack/tiled_crop.c
  io/pack/tiled_encode.c
  io/pack/tiled_source.c
  io/retry.c)
prong_sources(prong_samples
  io/dataset.c
  src/job/dataset_keys.c)
prong_sources(prong
  mpi/shared_dataset.c
  src/commands/pack.c
  src/packing/cache.c
  src/packing/packer.c
  src/packing/part_crew.c)

prong_unit_test(catalog PORTABLE)
prong_unit_test(pack_index PORTABLE)
prong_unit_test(tiled PORTABLE)
prong_fuzzer(pack 200000)
