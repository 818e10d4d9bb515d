prong_library(prong_base
  SOURCES
    activity.c
    array.c
    buffer.c
    bulk.c
    cgroup.c
    descriptors.c
    error.c
    file_system.c
    files.c
    hash.c
    host.c
    image.c
    log.c
    npy_header.c
    parallel.c
    periodic_file.c
    retry.c
    stop.c
    task_queue.c
    text.c
    thread.c
    ticker.c
  LINK m Threads::Threads)
target_include_directories(prong_base PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(prong_base SYSTEM PUBLIC ${XXHASH_INCLUDE_DIR})
target_compile_definitions(prong_base PUBLIC PRONG_VERSION="${PROJECT_VERSION}")
