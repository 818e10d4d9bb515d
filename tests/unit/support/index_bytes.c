#include "tests/unit/support/index_bytes.h"

#include "src/base/files.h"
#include "src/base/hash.h"

#include <stdlib.h>
#include <unistd.h>

static int make_catalog(struct buffer *out, int count, struct prong_error *err)
{
    struct catalog_builder builder = {0};
    int result = catalog_add_class(&builder, "cat", err);
    if (result == 0)
        result = catalog_add_class(&builder, "dog", err);
    for (int id = 0; id < count && result == 0; id++) {
        char name[32];
        snprintf(name, sizeof name, "%d.jpg", id);
        result = catalog_add_sample(&builder, name, id % 2, err);
    }
    if (result == 0)
        result = catalog_finish(&builder, out, err);
    catalog_builder_free(&builder);
    return result;
}

int index_bytes_make(struct buffer *out, const struct pack_entry *entries, int count,
                     struct prong_error *err)
{
    char path[] = "index-XXXXXX";
    int fd = mkstemp(path);
    if (fd < 0)
        return fail_errno(err, "create", path);
    close(fd);
    struct buffer catalog = {0};
    struct pack_index index = {
        .part_samples = 1, .source_stamp = 77, .source = "/photos", .entries = entries};
    bool failed = make_catalog(&catalog, count, err) < 0 ||
                  catalog_open(&index.catalog, catalog.data, catalog.size, err) < 0 ||
                  pack_index_save(&index, path, err) < 0 || file_read(path, 1 << 20, out, err) < 0;
    unlink(path);
    buffer_free(&catalog);
    return failed ? -1 : 0;
}

void index_bytes_update_checksum(uint8_t *bytes, size_t size)
{
    size_t from = offsetof(struct pack_header, version);
    ((struct pack_header *)bytes)->checksum = hash_bytes(bytes + from, size - from);
}
