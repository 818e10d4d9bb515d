/* The members of a zip archive, from its central directory alone. */
#ifndef PRONG_IO_DATASET_SOURCE_ZIP_DIRECTORY_H
#define PRONG_IO_DATASET_SOURCE_ZIP_DIRECTORY_H

#include "io/dataset/source/archive_file.h"
#include "io/dataset/source/names.h"

struct zip_entry {
    uint64_t offset, span; /* of its local header, and from there to whatever follows it */
    uint64_t size, stored_size;
    uint32_t crc;
    uint16_t method;
    bool is_encrypted, is_link;
};

/* Starts as zeros. */
struct zip_directory {
    struct archive_file archive;
    /* In UTF-8, with no leading "/" or "./". A folder's ends in a slash. */
    struct names names;
    struct buffer entries; /* a struct zip_entry for each name */
};

/* The caller adds the file's name to an error, here and below. Close it after a failure too. */
int zip_directory_open(struct zip_directory *zip, const char *path, struct prong_error *err);
void zip_directory_close(struct zip_directory *zip);

/* Fails for a member that cannot be read, or has over `max` bytes. It leaves the location's `file`
 * at 0. */
int zip_member_locate(const struct zip_directory *zip, size_t member, uint64_t max,
                      struct sample_location *location, struct coding *coding,
                      struct prong_error *err);

/* Replaces the contents of `out`. */
int zip_member_read(struct zip_directory *zip, size_t member, uint64_t max, struct buffer *out,
                    struct prong_error *err);

#endif
