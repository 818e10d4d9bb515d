#include "io/dataset/view.h"

#include "io/dataset/arrays.h"
#include "src/base/bulk.h"

#include <stdlib.h>
#include <string.h>

struct view_header {
    uint64_t source_bytes; /* with its NUL, and padded to 8 */
    uint64_t count;
};

int view_begin(struct dataset *view, const struct dataset_settings *settings, int count,
               struct prong_error *err)
{
    *view = (struct dataset){.settings = *settings,
                             .members = calloc((size_t)count, sizeof *view->members)};
    if (!view->members)
        return fail_memory(err);
    view->member_count = count;
    return 0;
}

int view_describe(const char *source, struct buffer *refs, struct catalog_builder *catalog,
                  struct buffer *description, struct prong_error *err)
{
    size_t length = strlen(source);
    struct view_header header = {.source_bytes = ROUND_UP(length + 1, 8),
                                 .count = refs->size / sizeof(int64_t)};
    size_t total =
        sizeof header + header.source_bytes + refs->size + catalog_builder_bytes(catalog);
    if (bulk_reserve(description, total, err) < 0 ||
        bulk_append(description, &header, sizeof header, err) < 0 ||
        bulk_append(description, source, length, err) < 0 ||
        bulk_append(description, NULL, header.source_bytes - length, err) < 0 ||
        bulk_move(description, refs, err) < 0)
        return -1;
    return catalog_finish(catalog, description, err);
}

int view_open(struct dataset *view, struct buffer *description, void *mapped,
              struct prong_error *err)
{
    size_t size = description->size;
    view->is_mapped = mapped;
    view->description =
        mapped ? (struct buffer){.data = mapped, .capacity = size, .size = size} : *description;
    if (!mapped)
        *description = (struct buffer){0};
    const struct view_header *header = (const struct view_header *)view->description.data;
    view->source = (const char *)(header + 1);
    view->refs = (const int64_t *)(view->source + header->source_bytes);
    const uint8_t *catalog = (const uint8_t *)(view->refs + header->count);
    view->settings.path = view->path = strdup(view->members->path);
    if (!view->path)
        return fail_memory(err);
    if (catalog_open(&view->catalog, catalog, size - (size_t)(catalog - view->description.data),
                     err) < 0)
        return -1;
    for (int m = 0; m < view->member_count; m++)
        containers_share_descriptors(dataset_stored(&view->members[m], &(int64_t){0})->containers,
                                     view->member_count);
    return dataset_find_arrays(view, err) < 0 ? -1 : view_find_packs(view, err);
}

int view_find_packs(struct dataset *view, struct prong_error *err)
{
    size_t count = (unsigned)view->member_count;
    if (!count)
        return 0;
    pack_close(view->pack);
    view->pack = NULL;
    for (int m = 0; m < view->member_count; m++)
        if (!view->members[m].pack)
            return 0;
    struct pack **packs = (struct pack **)calloc(count, sizeof(struct pack *));
    if (!packs)
        return fail_memory(err);
    for (int m = 0; m < view->member_count; m++)
        packs[m] = view->members[m].pack;
    view->pack = pack_open_view(packs, view->member_count, view->refs, view->catalog.count, err);
    free((void *)packs);
    return view->pack ? 0 : -1;
}
