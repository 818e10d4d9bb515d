#ifndef PRONG_ENGINE_SAMPLE_METADATA_H
#define PRONG_ENGINE_SAMPLE_METADATA_H

#include <stdint.h>

/* A shard's checksum is the XXH3 of these, one for each of its samples. */
struct sample_facts {
    uint64_t image_hash;
    int64_t label, id, position, valid;
};

#endif
