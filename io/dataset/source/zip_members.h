/* Labels and fields from the members beside an image in a zip archive. For a/b.jpg, the source
 * "txt" is the member a/b.txt, or else that key of a/b.json. */
#ifndef PRONG_IO_DATASET_SOURCE_ZIP_MEMBERS_H
#define PRONG_IO_DATASET_SOURCE_ZIP_MEMBERS_H

#include "io/dataset/source/member_values.h"
#include "io/dataset/source/zip_directory.h"

/* For one archive. Starts as zeros. */
struct zip_members {
    struct zip_directory *zip;
    struct member_values values;
    struct name_set names;      /* with their endings in lower case */
    struct buffer numbers;      /* the member that each of `names` is, as a size_t */
    struct tar_samples sources; /* of one image */
};

/* Opens the archive's file again. The arguments must outlive `members`. */
int zip_members_open(struct zip_members *members, struct zip_directory *zip, const char *path,
                     const struct dataset_settings *settings, struct label_origin *origin,
                     struct prong_error *err);

/* `image` is a member. Errors name the archive and the member. */
int zip_members_label(struct zip_members *members, size_t image, char label[MAX_LABEL_BYTES],
                      struct prong_error *err);
int zip_members_fields(struct zip_members *members, size_t image, struct field_rows *rows,
                       struct prong_error *err);

void zip_members_free(struct zip_members *members);

#endif
