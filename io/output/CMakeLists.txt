prong_library(prong_output
  SOURCES
    bad_files.c
    cursors.c
    file_access.c
    file_notes.c
    folder.c
    hdf5_rows.c
    heartbeat.c
    identity.c
    job_description.c
    json.c
    lease.c
    manifest.c
    segment.c
    segment_check.c
    segment_format.c
  LINK prong_mpi HDF5::HDF5 PkgConfig::JANSSON)
