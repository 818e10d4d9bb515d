/* Thrift's compact protocol, in which Parquet keeps its footer and its page headers. A failure is
 * kept in the reader, and the calls after it give zeros, so one check at the end will do. */
#ifndef PRONG_IO_DATASET_SOURCE_THRIFT_H
#define PRONG_IO_DATASET_SOURCE_THRIFT_H

#include "io/decode/bytes.h"

/* Set `rest`, and zero the other. */
struct thrift {
    struct bytes rest;
    bool has_failed;
};

struct thrift_field {
    int id, type;
};

/* Steps through a struct. `*field` starts as zeros. Each value must be read or skipped. */
bool thrift_next_field(struct thrift *reader, struct thrift_field *field);

/* These fail for a field of another type. */
int64_t thrift_integer(struct thrift *reader, struct thrift_field field);
/* It fails too unless the integer is from 0 to `max`. */
uint64_t thrift_count(struct thrift *reader, struct thrift_field field, uint64_t max);
bool thrift_boolean(struct thrift *reader, struct thrift_field field);
struct bytes thrift_binary(struct thrift *reader, struct thrift_field field);
/* Whether a struct follows. */
bool thrift_struct(struct thrift *reader, struct thrift_field field);
/* The number of structs that follow, which is no more than the bytes left. */
size_t thrift_list_of_structs(struct thrift *reader, struct thrift_field field);

void thrift_skip(struct thrift *reader, struct thrift_field field);

#endif
