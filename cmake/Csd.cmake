# The computational storage device: its agent, and the rank's side of it.
add_library(prong_csd STATIC src/csd/protocol.c)
target_compile_definitions(prong_csd PUBLIC PRONG_VERSION="${PROJECT_VERSION}")
target_link_libraries(prong_csd PUBLIC prong_samples Threads::Threads)

add_executable(prong-csd src/csd/agent/main.c src/csd/agent/mill.c)
target_link_libraries(prong-csd PRIVATE prong_csd)
set_target_properties(prong-csd PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS prong-csd)
if(PRONG_CSD_ONLY)
  return()
endif()

# The decisions on the queue. They make no MPI call, so that a simulation can drive them.
add_library(prong_dispatch STATIC mpi/agenda.c mpi/dispatch.c mpi/strategies.c)
target_link_libraries(prong_dispatch PUBLIC prong_core)

target_sources(prong PRIVATE
  src/csd/host/courier.c
  src/csd/host/drive.c
  src/csd/host/link.c
  src/csd/host/partition.c
  src/csd/host/process.c)
target_link_libraries(prong PRIVATE prong_csd prong_dispatch)
# An emulated CSD is the prong-csd beside prong.
add_dependencies(prong prong-csd)

if(PRONG_TESTS)
  add_subdirectory(tests/csd)
endif()
