#include "io/dataset/scan.h"

#include "io/decode/decoder.h"
#include "src/base/bulk.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/numbers.h"

#include <libgen.h>
#include <stdarg.h>
#include <string.h>

enum { SECTION_ALIGNMENT = 8, PROBE_BLOCKS = 16, PROBE_BLOCK_BYTES = 16 << 10 };

static bool is_text(const void *bytes, uint64_t size)
{
    return size == 0 || ((const char *)bytes)[size - 1] == '\0';
}

static bool locations_are_valid(const struct scan *scan)
{
    const struct scan_header *header = scan->header;
    uint64_t count = header->kind == SCAN_FILES ? 0 : (uint64_t)scan->catalog.count;
    uint64_t pixels = (uint64_t)header->width * header->height;
    bool are_pixels = header->kind >= SCAN_GREY_PIXELS;
    if (header->section_bytes[SCAN_LOCATIONS] != count * sizeof(struct sample_location) ||
        (are_pixels && (pixels == 0 || pixels > IMAGE_MAX_PIXELS)))
        return false;
    for (const struct sample_location *location = scan->locations;
         location < scan->locations + count; location++) {
        if (location->file != LOCATION_INLINE && location->file >= scan->input_count)
            return false;
        uint64_t file_bytes = location->file == LOCATION_INLINE
                                  ? header->section_bytes[SCAN_INLINE_PIXELS]
                                  : scan->inputs[location->file].size;
        if (location->offset > file_bytes || location->size > file_bytes - location->offset ||
            (are_pixels &&
             location->size != pixels * (header->kind == SCAN_RGB_PIXELS ? RGB_CHANNELS : 1)))
            return false;
    }
    return true;
}

static bool codings_are_valid(const struct scan *scan)
{
    if (!scan->codings)
        return true;
    if (scan->header->kind != SCAN_MEMBERS ||
        scan->header->section_bytes[SCAN_CODINGS] !=
            (uint64_t)scan->catalog.count * sizeof(struct coding))
        return false;
    for (int64_t id = 0; id < scan->catalog.count; id++)
        if (scan->codings[id].form >= CODING_FORM_COUNT || scan->codings[id].codec >= CODEC_COUNT ||
            scan->locations[id].file == LOCATION_INLINE)
            return false;
    return true;
}

int scan_open(struct scan *scan, const uint8_t *bytes, size_t size, struct prong_error *err)
{
    const struct scan_header *header = (const struct scan_header *)bytes;
    if (size < sizeof *header || memcmp(header->magic, SCAN_MAGIC, sizeof header->magic) != 0 ||
        header->kind >= SCAN_KIND_COUNT || header->folders_up < SCAN_FROM_ROOT ||
        header->folders_up > PATH_MAX)
        return fail_with(err, "the scan has an impossible header");
    const uint64_t *sizes = header->section_bytes;
    const void *start[SCAN_SECTION_COUNT];
    size_t at = sizeof *header;
    for (int s = 0; s < SCAN_SECTION_COUNT; s++) {
        if (sizes[s] > size || ROUND_UP(sizes[s], SECTION_ALIGNMENT) > size - at)
            return fail_with(err, "the scan is cut short");
        start[s] = bytes + at;
        at += ROUND_UP(sizes[s], SECTION_ALIGNMENT);
    }
    *scan = (struct scan){.header = header,
                          .inputs = start[SCAN_INPUTS],
                          .input_count = sizes[SCAN_INPUTS] / sizeof(struct scan_input),
                          .names = start[SCAN_NAMES],
                          .warnings = start[SCAN_WARNINGS],
                          .locations = start[SCAN_LOCATIONS],
                          .inline_pixels = start[SCAN_INLINE_PIXELS],
                          .codings = sizes[SCAN_CODINGS] ? start[SCAN_CODINGS] : NULL,
                          .array_origins =
                              sizes[SCAN_ARRAY_ORIGINS] == ROLE_COUNT * sizeof(struct array_origin)
                                  ? start[SCAN_ARRAY_ORIGINS]
                                  : NULL};
    if (catalog_open(&scan->catalog, bytes + at, size - at, err) < 0)
        return -1;
    bool is_valid = is_text(scan->names, sizes[SCAN_NAMES]) &&
                    is_text(scan->warnings, sizes[SCAN_WARNINGS]) && locations_are_valid(scan) &&
                    codings_are_valid(scan);
    for (size_t i = 0; is_valid && i < scan->input_count; i++)
        is_valid = scan->inputs[i].name < sizes[SCAN_NAMES];
    return is_valid ? 0 : fail_with(err, "the scan points outside itself");
}

int scan_folder(char *folder, const char *path, int folders_up, const char *root,
                struct prong_error *err)
{
    if (folders_up == SCAN_FROM_ROOT)
        path = root ? root : ".";
    if (path_format(folder, err, "%s", path) < 0)
        return -1;
    for (size_t end = strlen(folder); end > 1 && folder[end - 1] == '/'; end--)
        folder[end - 1] = '\0';
    for (; folders_up > 0; folders_up--) {
        const char *above = dirname(folder);
        memmove(folder, above, strlen(above) + 1);
    }
    return 0;
}

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

struct scan_input scan_input_of(const struct stat *status)
{
    return (struct scan_input){.inode = status->st_ino,
                               .size = (uint64_t)status->st_size,
                               .modified = nanoseconds(status->st_mtim),
                               .changed = nanoseconds(status->st_ctim)};
}

int scan_probe_file(int fd, const char *path, uint64_t size, uint64_t *content,
                    struct prong_error *err)
{
    uint8_t block[PROBE_BLOCK_BYTES];
    uint64_t stride = MAX(DIVIDE_UP(size, PROBE_BLOCKS), sizeof block);
    *content = 0;
    for (uint64_t offset = 0; offset < size; offset += stride) {
        size_t count = MIN(sizeof block, size - offset);
        if (file_read_at(fd, path, block, count, offset, err) < 0)
            return -1;
        *content = hash_extend(*content, block, count);
    }
    return 0;
}

uint64_t scan_hash_entry(const char *name)
{
    return hash_bytes(name, strlen(name));
}

int scan_add_input(struct scan_builder *builder, const char *name, struct scan_input input,
                   struct prong_error *err)
{
    input.name = builder->section[SCAN_NAMES].size;
    if (bulk_append(&builder->section[SCAN_NAMES], name, strlen(name) + 1, err) < 0)
        return -1;
    return bulk_append(&builder->section[SCAN_INPUTS], &input, sizeof input, err);
}

int scan_add_part(struct scan_builder *builder, const char *file, const char *part,
                  struct sample_location location, int64_t label, struct prong_error *err)
{
    char name[PATH_MAX];
    if (path_format(name, err, "%s#%s", file, part) < 0 ||
        bulk_append(&builder->section[SCAN_LOCATIONS], &location, sizeof location, err) < 0)
        return -1;
    return catalog_add_sample(&builder->catalog, name, label, err);
}

/* Gives a plain coding to each of the first `count` samples that has none. */
static int fill_codings(struct scan_builder *builder, size_t count, struct prong_error *err)
{
    struct buffer *codings = &builder->section[SCAN_CODINGS];
    return bulk_append(codings, NULL, count * sizeof(struct coding) - codings->size, err);
}

int scan_set_coding(struct scan_builder *builder, const struct coding *coding,
                    struct prong_error *err)
{
    if (coding->form == CODING_PLAIN)
        return 0;
    return fill_codings(builder, scan_sample_count(builder) - 1, err) < 0
               ? -1
               : bulk_append(&builder->section[SCAN_CODINGS], coding, sizeof *coding, err);
}

int scan_warn(struct scan_builder *builder, struct prong_error *err, const char *format, ...)
{
    char line[sizeof err->text];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    return buffer_append(&builder->section[SCAN_WARNINGS], line, strlen(line) + 1, err);
}

int scan_finish(struct scan_builder *builder, struct buffer *out, struct prong_error *err)
{
    struct scan_header *header = &builder->header;
    if (builder->section[SCAN_CODINGS].size &&
        fill_codings(builder, scan_sample_count(builder), err) < 0)
        return -1;
    size_t total = sizeof *header + catalog_builder_bytes(&builder->catalog);
    memcpy(header->magic, SCAN_MAGIC, sizeof header->magic);
    for (int s = 0; s < SCAN_SECTION_COUNT; s++) {
        header->section_bytes[s] = builder->section[s].size;
        total += ROUND_UP(builder->section[s].size, SECTION_ALIGNMENT);
    }
    if (bulk_reserve(out, total, err) < 0 || bulk_append(out, header, sizeof *header, err) < 0)
        return -1;
    for (int s = 0; s < SCAN_SECTION_COUNT; s++)
        if (bulk_move(out, &builder->section[s], err) < 0 ||
            bulk_append(out, NULL, -out->size % SECTION_ALIGNMENT, err) < 0)
            return -1;
    return catalog_finish(&builder->catalog, out, err);
}

void scan_builder_free(struct scan_builder *builder)
{
    for (int s = 0; s < SCAN_SECTION_COUNT; s++)
        buffer_free(&builder->section[s]);
    catalog_builder_free(&builder->catalog);
    *builder = (struct scan_builder){0};
}
