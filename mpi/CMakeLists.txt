prong_library(prong_mpi
  SOURCES
    agree.c
    node_bytes.c
    node_descriptor.c
    passive_window.c
    placement.c
    queue.c
    rank.c
    shared_bind.c
    shared_dataset.c
    shared_folder.c
    shared_image_sizes.c
    shared_stop.c
    startup.c
    status_reduction.c
  LINK prong_engine prong_program prong_sched prong_source MPI::MPI_C)
