/* Turns what a source holds for a sample into its fields and label, for JSON lines and the members
 * of shards alike. */
#ifndef PRONG_IO_DATASET_SOURCE_FIELD_ROWS_H
#define PRONG_IO_DATASET_SOURCE_FIELD_ROWS_H

#include "io/dataset/field_specs.h"
#include "io/dataset/source/json_view.h"

/* Spells a label for the labeler, in `text`. It is empty if the value is absent or null. */
int json_label_text(struct json_view value, struct buffer *text, struct prong_error *err);

/* Whether any field comes from this column or key, in any case. */
bool fields_use_source(const struct field_specs *specs, const char *name);

/* Adds rows to fields whose sources are mostly JSON. Set the first two members, and zero the rest.
 * For each sample, give the value of every source of every field, in their order. */
struct field_rows {
    const struct field_specs *specs;
    struct field_builder *builder;
    int field, source;  /* those that come next */
    size_t next;        /* the same, counted over all fields */
    struct buffer seen; /* for each source, a bool: whether any sample has had it */
    struct buffer values, text;
};

/* A value of the kind VALUE_MISSING stands for a source that the sample lacks. */
int field_rows_add(struct field_rows *rows, struct field_value value, struct prong_error *err);
int field_rows_add_json(struct field_rows *rows, struct json_view value, struct prong_error *err);

/* Moves the rows of another builder with the same fields to the end. */
int field_rows_append(struct field_rows *rows, struct field_rows *from, struct prong_error *err);

/* Fails for a source that no sample has had, which is usually misspelt. `what` is what it would
 * be, such as "key". */
int field_rows_check_seen(const struct field_rows *rows, const char *path, const char *what,
                          struct prong_error *err);

void field_rows_free(struct field_rows *rows);

#endif
