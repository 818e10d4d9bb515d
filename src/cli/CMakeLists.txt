add_subdirectory(doctor)
add_subdirectory(stats)

add_executable(prong
  array_picture.c
  console.c
  doctor.c
  explain.c
  load_job.c
  main.c
  overlay.c
  pack.c
  picture.c
  plan.c
  preview.c
  run.c
  show_passes.c
  show_stages.c
  stats.c
  status.c
  storage_cost.c
  verify.c)
target_link_libraries(prong PRIVATE prong_doctor prong_process_setup prong_run prong_stats)

# A job finds the emulated CSD and the GPU back ends beside the program.
add_dependencies(prong prong-csd prong_backends)
# The sbatch templates look for this on PATH.
configure_file(${PROJECT_SOURCE_DIR}/slurm/prong-slurm.sh ${PROJECT_BINARY_DIR} COPYONLY)
