prong_library(prong_doctor
  SOURCES
    check_csd.c
    check_dataset.c
    check_mpi.c
    check_node.c
    check_storage.c
    findings.c
    probe_job.c
    scratch.c
  LINK prong_run)
