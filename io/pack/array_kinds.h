/* What the samples of a dataset of arrays are. It is kept as the `source` of a field of the
 * catalog, so it travels with that through joins, packs and the fingerprint. */
#ifndef PRONG_IO_PACK_ARRAY_KINDS_H
#define PRONG_IO_PACK_ARRAY_KINDS_H

#include "src/base/array.h"

/* Its rows are int64: the place of a sample along the first axis of its file, or 0. With
 * `steps_ahead` they are the id of its target instead, or -1 if that is not in the catalog. */
#define ARRAY_FIELD ".array"

/* The arrays of one sample. The mask has one channel, and the target is the second view. Both have
 * the input's depth, height and width. */
enum sample_role { ROLE_INPUT, ROLE_MASK, ROLE_TARGET, ROLE_COUNT };

struct array_kinds {
    struct array_kind {
        bool is_present;
        enum element_type type;
        struct array_shape shape; /* of the first sample */
    } role[ROLE_COUNT];
    int64_t steps_ahead; /* if not 0, the target is the input of a later sample */
    uint64_t origin;     /* a hash of the names and axes within the files */
};

enum { ARRAY_KINDS_TEXT = 320 };

/* These return `text`. The first is the stored form, and the second is for people, as in
 * "float32 [16, 768, 1152], with int64 masks". */
const char *array_kinds_write(const struct array_kinds *kinds, char text[ARRAY_KINDS_TEXT]);
const char *array_kinds_text(const struct array_kinds *kinds, char text[ARRAY_KINDS_TEXT]);

/* The text may come from a file. */
int array_kinds_read(struct array_kinds *kinds, const char *text, struct prong_error *err);

/* Whether they differ in nothing but their depth, height and width. */
bool array_kind_matches(struct array_kind a, struct array_kind b);

#endif
