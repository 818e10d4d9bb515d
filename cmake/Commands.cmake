# The command line.
prong_sources(prong
  src/commands/doctor.c
  src/commands/load_job.c
  src/commands/main.c
  src/commands/preview.c
  src/doctor/check_csd.c
  src/doctor/check_dataset.c
  src/doctor/check_mpi.c
  src/doctor/check_node.c
  src/doctor/check_storage.c
  src/doctor/findings.c
  src/doctor/scratch.c
  src/preview/picture.c)

if(TARGET prong)
  target_link_libraries(prong PRIVATE PNG::PNG)
  # The sbatch templates look for this on PATH.
  configure_file(slurm/prong-slurm.sh prong-slurm.sh COPYONLY)
endif()
