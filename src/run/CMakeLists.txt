prong_library(prong_run
  SOURCES
    claims.c
    costs.c
    devices.c
    meter.c
    passes.c
    peer_heartbeat.c
    rank_stats.c
    report.c
    shard_lists.c
    staging.c
    summary.c
    trace_file.c
    watchdog.c
    window.c
  LINK prong_csd_host)
