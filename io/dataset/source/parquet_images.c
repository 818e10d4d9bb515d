#include "io/dataset/source/parquet_images.h"

#include "io/dataset/source/parquet_pages.h"
#include "src/base/bulk.h"
#include "src/base/numbers.h"

enum {
    LENGTH_BYTES = sizeof(uint32_t),
    /* Values this small are cheaper to read through than to skip. */
    SMALL_VALUE_BYTES = 8 << 10,
    WINDOW_BYTES = 1 << 20,
    /* A page with less for each row cannot hold only images. */
    MIN_IMAGE_BYTES = 32,
};

struct locator {
    struct parquet_pages pages;
    struct parquet_page page;
    struct buffer bytes; /* the page, or only its levels */
    struct buffer *images;

    struct parquet_page dictionary;
    struct buffer entries; /* a struct parquet_image for each, if it is not compressed */

    /* Within a page that is not compressed. */
    uint64_t at, window_at;
    struct buffer window;
};

static struct archive_file *archive_of(const struct locator *locator)
{
    return &locator->pages.file->archive;
}

/* Steps over a byte array in the file. */
static int next_in_place(struct locator *locator, struct parquet_image *image,
                         struct prong_error *err)
{
    const struct parquet_page *page = &locator->page;
    uint64_t left = page->location.offset + page->location.size - locator->at;
    if (left < LENGTH_BYTES)
        return fail_short_page(err);
    if (locator->at < locator->window_at ||
        locator->at + LENGTH_BYTES > locator->window_at + locator->window.size) {
        bool are_small = page->location.size / SMALL_VALUE_BYTES < page->coding.rows;
        locator->window_at = locator->at;
        if (archive_file_read(archive_of(locator), locator->at,
                              are_small ? MIN(left, WINDOW_BYTES) : LENGTH_BYTES, &locator->window,
                              err) < 0)
            return -1;
    }
    uint32_t size =
        little_endian_at(locator->window.data + (locator->at - locator->window_at), LENGTH_BYTES);
    if (size > left - LENGTH_BYTES)
        return fail_short_page(err);
    *image =
        (struct parquet_image){.location = {.offset = locator->at + LENGTH_BYTES, .size = size}};
    locator->at += LENGTH_BYTES + size;
    return 0;
}

static struct parquet_image row_of_page(const struct parquet_page *page, uint32_t row)
{
    struct parquet_image image = {.location = page->location, .coding = page->coding};
    image.coding.row = row;
    return image;
}

static int take_dictionary(struct locator *locator, struct prong_error *err)
{
    const struct coding *coding = &locator->page.coding;
    struct parquet_image entry;
    locator->dictionary = locator->page;
    locator->entries.size = 0;
    if (coding->rows > locator->pages.chunk->values || coding->rows > coding->size / LENGTH_BYTES)
        return fail_damaged_file(err, "a dictionary has too many entries");
    for (uint32_t i = 0; coding->codec == CODEC_NONE && i < coding->rows; i++)
        if (next_in_place(locator, &entry, err) < 0 ||
            buffer_append(&locator->entries, &entry, sizeof entry, err) < 0)
            return -1;
    return 0;
}

static int next_in_dictionary(struct locator *locator, struct rle_reader *indices,
                              struct parquet_image *image, struct prong_error *err)
{
    uint32_t index;
    if (!rle_next(indices, &index))
        return fail_short_page(err);
    if (index >= locator->dictionary.coding.rows)
        return fail_damaged_file(err, "an index lies past its dictionary");
    *image = locator->dictionary.coding.codec == CODEC_NONE
                 ? ((const struct parquet_image *)locator->entries.data)[index]
                 : row_of_page(&locator->dictionary, index);
    return 0;
}

/* Reads the start of a page, up to its values. */
static int read_levels(struct locator *locator, struct prong_error *err)
{
    const struct parquet_page *page = &locator->page;
    struct parquet_image skipped;
    locator->at += page->coding.level_bytes;
    if (page->type == PAGE_DATA && page->coding.max_level &&
        next_in_place(locator, &skipped, err) < 0)
        return -1;
    return archive_file_read(archive_of(locator), page->location.offset,
                             locator->at - page->location.offset, &locator->bytes, err);
}

static int take_data(struct locator *locator, struct prong_error *err)
{
    const struct parquet_page *page = &locator->page;
    const struct coding *coding = &page->coding;
    bool is_plain = page->encoding == ENCODING_PLAIN, is_stored = coding->codec == CODEC_NONE;
    /* Version 1 compresses the levels with the images. Unless there is a sign of nulls, such a page
     * is left for the reader, to which a null is a bad image. */
    bool has_levels_within = is_plain && !is_stored && page->type == PAGE_DATA;
    bool is_left = has_levels_within && !locator->pages.chunk->has_nulls &&
                   coding->size / MIN_IMAGE_BYTES >= coding->rows;
    struct page_parts parts;
    if (!is_left && ((is_plain && !has_levels_within
                          ? read_levels(locator, err)
                          : parquet_pages_load(&locator->pages, page, &locator->bytes, err)) < 0 ||
                     parquet_page_split(locator->pages.column, page,
                                        bytes_of_buffer(&locator->bytes), &parts, err) < 0))
        return -1;
    for (uint32_t row = 0, level = coding->max_level; row < coding->rows; row++) {
        struct parquet_image image = row_of_page(page, row);
        int result = 0;
        if (!is_left && !rle_next(&parts.definitions, &level))
            result = fail_short_page(err);
        else if (level != coding->max_level)
            image = (struct parquet_image){0};
        else if (!is_plain)
            result = next_in_dictionary(locator, &parts.runs, &image, err);
        else if (is_stored)
            result = next_in_place(locator, &image, err);
        if (result < 0 || bulk_append(locator->images, &image, sizeof image, err) < 0)
            return -1;
    }
    return 0;
}

static int locate_group(struct locator *locator, struct prong_error *err)
{
    int found;
    locator->dictionary = (struct parquet_page){0};
    while ((found = parquet_pages_next(&locator->pages, &locator->page, err)) > 0) {
        locator->at = locator->page.location.offset;
        if ((locator->page.type == PAGE_DICTIONARY ? take_dictionary : take_data)(locator, err) < 0)
            return -1;
    }
    return found;
}

int parquet_images_locate(struct parquet_file *file, const struct parquet_column *column,
                          struct buffer *images, struct prong_error *err)
{
    struct locator locator = {.images = images};
    int result = 0;
    for (size_t group = 0; result == 0 && group < file->group_count; group++)
        if (parquet_pages_start(&locator.pages, file, column, group, err) < 0 ||
            locate_group(&locator, err) < 0)
            result = fail_in(err, "column '%s'", column->name);
    buffer_free(&locator.pages.stored);
    buffer_free(&locator.bytes);
    buffer_free(&locator.entries);
    buffer_free(&locator.window);
    return result;
}
