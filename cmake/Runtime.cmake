# The run loop, and the agreement between ranks.
prong_sources(prong_core src/base/host.c src/base/stop.c)
prong_sources(prong
  io/output/file_access.c
  io/output/folder.c
  io/output/identity.c
  io/output/json.c
  io/output/lease.c
  io/output/manifest.c
  mpi/agree.c
  mpi/core_share.c
  mpi/placement.c
  mpi/queue.c
  mpi/rounds.c
  mpi/shared_folder.c
  mpi/shared_stop.c
  mpi/startup.c
  src/commands/run.c
  src/commands/status.c
  src/run/activity.c
  src/run/claims.c
  src/run/console.c
  src/run/costs.c
  src/run/legs.c
  src/run/meter.c
  src/run/pulse.c
  src/run/rank.c
  src/run/read_ahead.c
  src/run/report.c
  src/run/shard_lists.c
  src/run/staging.c
  src/run/summary.c
  src/run/ticker.c
  src/run/trace.c
  src/run/watchdog.c
  src/run/work.c
  src/run/workers.c
  src/stream/cursors.c
  src/stream/heartbeat.c
  src/stream/window.c)

prong_unit_test(claim PORTABLE)
prong_unit_test(summary SOURCES src/run/summary.c)
prong_unit_test(core_share SOURCES mpi/core_share.c LIBRARIES PkgConfig::HWLOC)

# The end-to-end tests compile this themselves. Here it gets the warnings and the linter.
if(PRONG_TESTS AND TARGET prong)
  add_library(odd_system OBJECT tests/e2e/odd_system.c)
  target_link_libraries(odd_system PRIVATE MPI::MPI_C)
endif()
