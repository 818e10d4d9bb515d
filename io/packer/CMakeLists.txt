prong_library(prong_packer
  SOURCES
    attempt.c
    cache_folder.c
    dropped_images.c
    lease.c
    local_cache.c
    old_parts.c
    pack_plan.c
    part_workers.c
    reuse.c
    source_identity.c
  LINK prong_dataset)
