/* A sample of one of several datasets or packs, as one word. For the first, it is the id. */
#ifndef PRONG_IO_PACK_SAMPLE_REF_H
#define PRONG_IO_PACK_SAMPLE_REF_H

#include <stdint.h>

enum { SAMPLE_REF_ID_BITS = 40 };

static inline int64_t sample_ref(int member, int64_t id)
{
    return (int64_t)member << SAMPLE_REF_ID_BITS | id;
}

static inline int sample_ref_member(int64_t ref)
{
    return (int)(ref >> SAMPLE_REF_ID_BITS);
}

static inline int64_t sample_ref_id(int64_t ref)
{
    return ref & ((INT64_C(1) << SAMPLE_REF_ID_BITS) - 1);
}

#endif
