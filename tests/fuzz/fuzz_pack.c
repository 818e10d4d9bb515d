/* The pack reader: opens an index, then opens and renders a region of each record. */
#include "io/dataset/dataset.h"
#include "src/base/hash.h"
#include "src/render/render.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/pack_input.h"
#include "tests/unit/support/index_bytes.h"

enum { MAX_RECORDS = 4, SAMPLE_SIDE = 20, MAX_JPEG_PIXELS = 1 << 20 };

/* Aligned, and with no padding, so that the sanitizer sees any read past the end. */
static uint8_t *copy_of(const uint8_t *bytes, size_t size)
{
    uint8_t *copy = malloc(MAX(size, 1));
    require(copy);
    return memcpy(copy, bytes, size);
}

static void fix_row_checksums(uint8_t *bytes, size_t size, const struct tiled_layout *layout)
{
    const struct tiled_component *last = &layout->component[layout->components - 1];
    for (int i = 0; i < last->first_row + last->tile_rows; i++) {
        struct tile_row row;
        uint8_t *at = bytes + layout->rows_offset + i * sizeof row;
        memcpy(&row, at, sizeof row);
        if ((size_t)row.offset + row.size <= size)
            row.checksum = hash_bytes(bytes + row.offset, row.size);
        memcpy(at, &row, sizeof row);
    }
}

static void fix_checksums(struct pack_entry *entry, uint8_t *bytes,
                          const struct pack_choices *choices)
{
    size_t checked = entry->size;
    if (entry->kind >= RECORD_TILED_GREY) {
        struct tiled_layout layout =
            tiled_layout_of(entry->kind, (struct extent){(int)entry->width, (int)entry->height});
        if (layout.head_bytes > entry->size)
            return;
        if (choices->row_checksums != KEEP_CHECKSUM)
            fix_row_checksums(bytes, entry->size, &layout);
        checked = layout.head_bytes;
    }
    if (choices->head_checksum != KEEP_CHECKSUM)
        entry->checksum = hash_bytes(bytes, checked);
}

/* A few bytes can declare a JPEG that is valid, and takes a gigabyte and seconds to decode. */
static bool may_be_huge_jpeg(const uint8_t *bytes, size_t size)
{
    for (const uint8_t *at = bytes; size >= 9 && at <= bytes + size - 9; at++)
        if (at[0] == 0xFF && (at[1] & 0xF4) == 0xC0 &&
            (int64_t)(at[5] << 8 | at[6]) * (at[7] << 8 | at[8]) > MAX_JPEG_PIXELS)
            return true;
    return false;
}

static int render_region(struct image_source *source, const struct kernels *kernels,
                         const struct pack_choices *choices, struct prong_error *err)
{
    struct extent image = source->size, size = {SAMPLE_SIDE, SAMPLE_SIDE};
    require(image.width > 0 && image.height > 0);
    struct region region = {.width = MIN(choices->width + 1, image.width),
                            .height = MIN(choices->height + 1, image.height)};
    region.left = (int)((int64_t)(image.width - region.width) * choices->left / 255);
    region.top = (int)((int64_t)(image.height - region.height) * choices->top / 255);
    static struct steps steps;
    static struct plan plan;
    steps.count = 0;
    steps_add(&steps, (struct step){.kind = STEP_RESIZED_CROP,
                                    .size = size,
                                    .region = region,
                                    .filter = choices->filter % (FILTER_BICUBIC + 1)});
    plan_compile(&plan, image, &steps);

    static struct store store;
    store_prepare_plain(&store, size, DTYPE_UINT8, LAYOUT_NCHW);
    uint8_t sample[RGB_CHANNELS * SAMPLE_SIDE * SAMPLE_SIDE];
    struct renderer renderer = {.kernels = kernels};
    int result = render_sample(&renderer, source, &plan, &store, sample, err);
    renderer_free(&renderer);
    return result;
}

/* A GPU decodes a record that passes this with no further check. */
static bool may_be_resident(const struct pack_entry *entry, const uint8_t *bytes,
                            const struct kernels *kernels)
{
    uint8_t *copy = copy_of(bytes, entry->size);
    bool is_valid = entry->kind >= RECORD_TILED_GREY && tiled_record_is_valid(entry, copy, kernels);
    free(copy);
    return is_valid;
}

/* Each record gets a new reader, whose buffers are then no larger than it needs. */
static void read_record(struct pack_entry entry, uint8_t *part, const struct pack_choices *choices)
{
    if (entry.kind == RECORD_ORIGINAL && may_be_huge_jpeg(part + entry.offset, entry.size))
        return;
    fix_checksums(&entry, part + entry.offset, choices);
    struct kernels kernels;
    kernels_select(&kernels, choices->isa % kernels_isa_count());
    struct prong_error err = {0};
    struct dataset_reader reader = {.decoder.kernels = &kernels};
    struct record record = {.entry = entry, .path = "the part", .fd = -1, .memory = part};
    /* As in a mapping that ends as early as it may. */
    uint8_t *mapping = choices->is_mapped & 1 ? calloc(1, (size_t)entry.size + BUFFER_SLACK) : NULL;
    if (mapping) {
        record.memory = memcpy(mapping, part + entry.offset, entry.size);
        record.entry.offset = 0;
        record.is_mapped = true;
    }
    struct image_source *source = dataset_open_record(&reader, &record, &err);
    bool is_valid = may_be_resident(&entry, part + entry.offset, &kernels);
    /* The reason in a bad record is the pack's own text, which may be empty. */
    if (source ? render_region(source, &kernels, choices, &err) < 0 : entry.kind != RECORD_BAD) {
        require_message(&err);
        require(!is_valid);
    }
    dataset_reader_free(&reader);
    free(mapping);
}

static void read_names(const struct pack_index *index)
{
    const struct catalog *catalog = &index->catalog;
    require(strlen(index->source) < (size_t)((const char *)catalog->bytes - index->source));
    for (int64_t id = 0; id < catalog->count; id++)
        require(strlen(catalog_name(catalog, id)) < catalog->size);
    for (int64_t label = 0; label < catalog->class_count; label++)
        require(strlen(catalog_class(catalog, label)) < catalog->size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pack_choices choices;
    if (size < sizeof choices)
        return 0;
    memcpy(&choices, data, sizeof choices);
    size_t index_size = MIN(choices.index_bytes, size - sizeof choices);
    size_t part_size = size - sizeof choices - index_size;
    uint8_t *index_bytes = copy_of(data + sizeof choices, index_size);
    uint8_t *part = copy_of(data + size - part_size, part_size);
    if (index_size >= sizeof(struct pack_header) && choices.index_checksum != KEEP_CHECKSUM)
        index_bytes_update_checksum(index_bytes, index_size);

    struct prong_error err = {0};
    struct pack_index index;
    if (pack_index_open(&index, "the index", index_bytes, index_size, &err) < 0) {
        require_message(&err);
    } else {
        read_names(&index);
        /* A part that is too short is refused by its file's size, before any record is read. */
        for (int id = 0; index.entries && id < MIN(index.catalog.count, MAX_RECORDS); id++) {
            struct pack_entry entry = *pack_index_entry(&index, id);
            if (entry.offset + entry.size <= part_size)
                read_record(entry, part, &choices);
        }
    }
    free(index_bytes);
    free(part);
    return 0;
}
