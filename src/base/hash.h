/* XXH3 (64 bits), for code that is not hot. The kernel table has a vectorised version. */
#ifndef PRONG_BASE_HASH_H
#define PRONG_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

uint64_t hash_bytes(const void *bytes, size_t size);

/* Folds more bytes into a hash. */
uint64_t hash_extend(uint64_t hash, const void *bytes, size_t size);

#endif
