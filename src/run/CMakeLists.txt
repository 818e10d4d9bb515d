prong_library(prong_run
  SOURCES
    claims.c
    costs.c
    feeder.c
    meter.c
    passes.c
    peer_heartbeat.c
    read_ahead.c
    report.c
    shard_lists.c
    staging.c
    summary.c
    trace.c
    watchdog.c
    window.c
    workers.c
  LINK prong_csd_host)
