prong_library(prong_sched
  SOURCES
    core_share.c
    device_share.c
    dispatch.c
    strategies.c
    work_plan.c
  LINK prong_config PkgConfig::HWLOC)
