prong_library(prong_csd
  SOURCES
    protocol.c
    spool.c
  LINK prong_engine)

add_subdirectory(agent)
if(PRONG_BUILDS_PROGRAM)
  add_subdirectory(host)
endif()
