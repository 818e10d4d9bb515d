/* Reads the labels and fields of WebDataset samples from the members beside their images. */
#ifndef PRONG_IO_DATASET_SOURCE_MEMBER_VALUES_H
#define PRONG_IO_DATASET_SOURCE_MEMBER_VALUES_H

#include "io/dataset/source/field_rows.h"
#include "io/dataset/source/webdataset.h"

enum { MAX_LABEL_BYTES = 1024, MAX_VALUE_MEMBER_BYTES = 16 << 20 };

/* Fills `bytes`, and sets its size. It must refuse a member of more than MAX_VALUE_MEMBER_BYTES. */
typedef int member_reader(void *context, size_t member, struct buffer *bytes,
                          struct prong_error *err);

/* For one archive. Set the members down to `origin`, and zero the rest. */
struct member_values {
    const struct dataset_settings *settings;
    const char *path;
    const struct names *members;
    member_reader *read;
    void *context;
    struct label_origin *origin; /* is set by the first label */

    size_t loaded; /* the member in `bytes`, plus 1 */
    struct buffer bytes, text;
    struct json_view json; /* of those bytes, once they are checked */
};

/* The label in a member, as text. It is empty for JSON that has none. */
int member_values_label(struct member_values *values, size_t member, char label[MAX_LABEL_BYTES],
                        struct prong_error *err);

/* Adds the sample's row to each field. */
int member_values_fields(struct member_values *values, const struct tar_samples *samples,
                         const struct tar_sample *sample, struct field_rows *rows,
                         struct prong_error *err);

void member_values_free(struct member_values *values);

#endif
