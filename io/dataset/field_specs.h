/* dataset.fields: which columns, members or keys each field comes from. */
#ifndef PRONG_IO_DATASET_FIELD_SPECS_H
#define PRONG_IO_DATASET_FIELD_SPECS_H

#include "io/pack/field_builder.h"
#include "src/config/node.h"

/* `age: Age`, `findings: [Edema, Mass]` or `id: {from: Id, type: text}`. The strings live in the
 * job's tree. */
struct field_spec {
    const char *name;
    enum value_type type;
    bool is_list;             /* its sources are the columns of a vector, even if there is one */
    int source_count;         /* the `text` of `first` and the nodes after it */
    const struct node *first; /* for `fail_at` too */
};

struct field_specs {
    int count;
    struct field_spec spec[MAX_SAMPLE_FIELDS];
};

/* `node` may be NULL. A list of names stands for fields that are named after their sources. */
int field_specs_read(struct field_specs *specs, const struct node *node, struct prong_error *err);

/* The `source` of the field in a table, such as "Age", "[Edema, Mass]" or "Id as text". The caller
 * frees it. NULL if memory runs out. */
char *field_spec_source(const struct field_spec *spec);

/* Declares them all in an empty builder, in their order. */
int field_specs_declare(const struct field_specs *specs, struct field_builder *builder,
                        struct prong_error *err);

#endif
