#include "io/array/tiff_array.h"

#include "io/array/narrow_samples.h"
#include "io/array/tiff_description.h"
#include "src/pixel/floats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BLOCK_BYTES = 1 << 30, MAX_DIRECTORIES = 1 << 16, PLAIN_BLOCK_BYTES = 32 << 10 };
enum { TAG_GDAL_NODATA = 42113, SCHEME_LERC = 34887, FLOAT16_NAN = 0x7E00 };

static int page_count(const struct tiff_source *tiff)
{
    return (int)(tiff->pages.size / sizeof(uint64_t));
}

static size_t block_row_samples(const struct tiff_layout *layout)
{
    return (size_t)layout->block_width * (layout->is_planar ? 1 : layout->bands);
}

static size_t block_row_bytes(const struct tiff_layout *layout)
{
    return DIVIDE_UP(block_row_samples(layout) * layout->bits, 8);
}

/* A read that failed overrules what libtiff made of it. */
static int check_reads(const struct tiff_source *tiff, int result, struct prong_error *err)
{
    if (!tiff->stream.has_failed)
        return result;
    *err = tiff->read_failure;
    return -1;
}

static struct tiff_layout layout_of(TIFF *tiff)
{
    struct tiff_layout layout = {.width = tiff_long(tiff, TIFFTAG_IMAGEWIDTH),
                                 .height = tiff_long(tiff, TIFFTAG_IMAGELENGTH),
                                 .bands = tiff_short(tiff, TIFFTAG_SAMPLESPERPIXEL),
                                 .bits = tiff_short(tiff, TIFFTAG_BITSPERSAMPLE),
                                 .sample_format = tiff_short(tiff, TIFFTAG_SAMPLEFORMAT)};
    bool is_tiled = TIFFIsTiled(tiff);
    layout.is_planar = tiff_short(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    layout.block_width = is_tiled ? tiff_long(tiff, TIFFTAG_TILEWIDTH) : layout.width;
    layout.block_height = is_tiled ? tiff_long(tiff, TIFFTAG_TILELENGTH)
                                   : MIN(tiff_long(tiff, TIFFTAG_ROWSPERSTRIP), layout.height);
    /* libtiff would read a whole plane for any crop of it. */
    size_t row_bytes = block_row_bytes(&layout),
           rows = MAX(PLAIN_BLOCK_BYTES / MAX(row_bytes, 1), 1);
    if (!is_tiled && rows < layout.block_height &&
        tiff_short(tiff, TIFFTAG_COMPRESSION) == COMPRESSION_NONE &&
        tiff_short(tiff, TIFFTAG_FILLORDER) == FILLORDER_MSB2LSB) {
        layout.plain_rows = layout.block_height;
        layout.block_height = (uint32_t)rows;
    }
    return layout;
}

/* Checks the directory that libtiff has just read against the first page's, and sets it up. */
static int prepare_page(struct tiff_source *source, struct prong_error *err)
{
    TIFF *tiff = source->tiff;
    struct tiff_layout layout = layout_of(tiff);
    if (memcmp(&layout, &source->layout, sizeof layout) != 0)
        return fail_with(err, "its pages differ in size, type or tiling; save those that you want "
                              "as a file of their own");
    if (tiff_short(tiff, TIFFTAG_COMPRESSION) == COMPRESSION_JPEG && !layout.is_planar &&
        tiff_short(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR)
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    uint64_t size =
        TIFFIsTiled(tiff) ? TIFFTileSize64(tiff) : TIFFVStripSize64(tiff, layout.block_height);
    if (size > MAX_BLOCK_BYTES || layout.block_width > MAX_ARRAY_SIDE ||
        layout.block_height > MAX_ARRAY_SIDE)
        return fail_with(err,
                         "its strips or tiles have %llu bytes each; save it with smaller tiles",
                         (unsigned long long)size);
    if (size == 0 || size != block_row_bytes(&layout) * layout.block_height ||
        tiff_long(tiff, TIFFTAG_IMAGEDEPTH) > 1)
        return fail_with(err, "it has subsampled colours, tiles with a depth, or tags that "
                              "disagree; save it again as plain pages");
    return 0;
}

/* libtiff ignores the predictor of some codecs, which tifffile applies. It also swaps the bytes
 * of tifffile's big-endian LERC once too often. */
static int check_compression(const struct tiff_source *source, struct prong_error *err)
{
    TIFF *tiff = source->tiff;
    uint16_t scheme = tiff_short(tiff, TIFFTAG_COMPRESSION);
    const char *fault = NULL;
    if (!TIFFIsCODECConfigured(scheme))
        fault = "which this libtiff lacks";
    else if ((scheme == COMPRESSION_PACKBITS || scheme == SCHEME_LERC) &&
             tiff_listed_short(tiff, TIFFTAG_PREDICTOR) > PREDICTOR_NONE)
        fault = "with a predictor, which libtiff would ignore";
    else if (scheme == SCHEME_LERC && TIFFIsBigEndian(tiff) && source->layout.bits > 8)
        fault = "in big-endian order, which libtiff may misread";
    return fault ? fail_with(err, "it has TIFF's compression %u, %s; save it again with zlib",
                             scheme, fault)
                 : 0;
}

static int add_page(struct tiff_source *source, struct prong_error *err)
{
    TIFF *tiff = source->tiff;
    if (!source->pages.size)
        source->layout = layout_of(tiff);
    if (check_compression(source, err) < 0 || prepare_page(source, err) < 0)
        return -1;
    /* So that a cut file is refused whatever the crop. */
    uint64_t size = source->stream.file.size, page = TIFFCurrentDirOffset(tiff);
    uint32_t blocks = TIFFIsTiled(tiff) ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    bool has_empty = false, has_unplaced = false;
    for (uint32_t i = 0; i < blocks; i++) {
        uint64_t offset = TIFFGetStrileOffset(tiff, i), bytes = TIFFGetStrileByteCount(tiff, i);
        if (blocks > size || offset > size || bytes > size - offset)
            return fail_with(err, "it is cut short; copy it again");
        has_empty |= !bytes;
        has_unplaced |= bytes && !offset;
    }
    if (has_unplaced || (has_empty && tiff_listed_blocks(tiff) < blocks))
        return fail_with(
            err, "it lacks strips or tiles that its size of %u x %u needs; copy or save it again",
            source->layout.width, source->layout.height);
    return buffer_append(&source->pages, &page, sizeof page, err);
}

static int find_pages(struct tiff_source *source, struct prong_error *err)
{
    TIFF *tiff = source->tiff;
    source->pages.size = 0;
    source->current_page = 0;
    for (int i = 0; i < MAX_DIRECTORIES; i++) {
        bool is_copy =
            tiff_long(tiff, TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK);
        if ((i == 0 || !is_copy) && add_page(source, err) < 0)
            return -1;
        if (TIFFLastDirectory(tiff))
            return tiff_link_is_cut(tiff) ? fail_with(err, "it is cut short; copy it again") : 0;
        source->current_page = -1;
        if (!TIFFReadDirectory(tiff))
            return tiff_fail(err);
    }
    return fail_with(err, "it has more than %d pages; split it", MAX_DIRECTORIES);
}

/* libtiff frees the first directory's description when it reads the next. */
static int find_groups(struct tiff_source *source, struct prong_error *err)
{
    const struct tiff_layout *layout = &source->layout;
    const char *stored = NULL;
    TIFFGetField(source->tiff, TIFFTAG_IMAGEDESCRIPTION, &stored);
    char *text = strdup(stored ? stored : "");
    int result = text ? find_pages(source, err) : fail_memory(err);
    struct tiff_pages pages = {page_count(source), (int)layout->bands,
                               (double)layout->width * layout->height * layout->bands};
    if (result == 0)
        result = source->groups = tiff_page_groups(text, pages, err);
    free(text);
    return MIN(result, 0);
}

static int find_type(const struct tiff_layout *layout, enum element_type *type,
                     struct prong_error *err)
{
    bool is_float = layout->sample_format == SAMPLEFORMAT_IEEEFP,
         is_signed = layout->sample_format == SAMPLEFORMAT_INT;
    uint32_t bits =
        !is_float && !is_signed && layout->bits < 16 ? ROUND_UP(layout->bits, 8) : layout->bits;
    for (*type = 0; layout->sample_format <= SAMPLEFORMAT_VOID && *type < ELEMENT_TYPE_COUNT;
         ++*type)
        if (element_is_float(*type) == is_float && element_is_signed(*type) == is_signed &&
            8 * (uint32_t)element_bytes(*type) == bits)
            return 0;
    return fail_with(
        err, "it has samples of %u bits in TIFF's sample format %u; save it as integers or float32",
        layout->bits, layout->sample_format);
}

int tiff_array_open(struct tiff_source *tiff, struct tiff_stream stream,
                    struct stored_array *stored, struct prong_error *err)
{
    const struct tiff_layout *layout = &tiff->layout;
    tiff_array_close(tiff);
    tiff->stream = stream;
    *stored = (struct stored_array){0};
    tiff->stream.failure = &tiff->read_failure;
    int result =
        tiff_stream_open(&tiff->stream, &tiff->tiff, err) < 0 ? -1 : find_groups(tiff, err);
    if (check_reads(tiff, result, err) < 0 || find_type(layout, &stored->format.type, err) < 0)
        return -1;
    const int64_t sizes[TIFF_AXES] = {tiff->groups, page_count(tiff) / tiff->groups, layout->bands,
                                      layout->height, layout->width};
    static const enum tiff_axis interleaved[] = {TIFF_GROUP, TIFF_PAGE, TIFF_ROW, TIFF_COLUMN,
                                                 TIFF_BAND};
    for (int i = 0; i < TIFF_AXES; i++) {
        enum tiff_axis axis = layout->is_planar ? (enum tiff_axis)i : interleaved[i];
        if (axis >= TIFF_ROW || sizes[axis] > 1) {
            tiff->stored_axis[stored->rank] = axis;
            stored->size[stored->rank++] = sizes[axis];
        }
    }
    tiff->rank = stored->rank;
    tiff->source.format = stored->format;
    return 0;
}

int tiff_array_complete_axes(const struct tiff_source *tiff, struct array_axes *axes,
                             struct prong_error *err)
{
    struct array_axes own = {0};
    for (int i = 0; i < tiff->rank; i++)
        own.letters[i] = "cdchw"[tiff->stored_axis[i]];
    if (!*axes->letters && tiff->groups > 1)
        return fail_with(err,
                         "it has %d x %d pages of %u x %u pixels; set dataset.axes to those of the "
                         "array that tifffile gives, such as cdhw, dchw or dhwc",
                         tiff->groups, page_count(tiff) / tiff->groups, tiff->layout.width,
                         tiff->layout.height);
    if (!*axes->letters && page_count(tiff) > 1 && tiff->layout.bands == 1)
        return fail_with(err,
                         "it has %d pages of %u x %u pixels; set dataset.axes to chw if they are "
                         "channels, to dhw if they are slices, or to hwc if they are rows",
                         page_count(tiff), tiff->layout.width, tiff->layout.height);
    /* A file's bands are its channels wherever they lie, as are those of the next, which may be
     * laid out in the other way. */
    if (!*axes->letters ||
        ((tiff->layout.bands > 1 || strstr(axes->letters, "hw")) && page_count(tiff) == 1 &&
         strchr(axes->letters, 'c') && !strchr(axes->letters, 'd')))
        *axes = own;
    return 0;
}

static int select_box(struct array_source *source, const struct array_box *box, const bool *wanted,
                      struct prong_error *err)
{
    (void)err;
    struct tiff_source *tiff = (struct tiff_source *)source;
    const struct tiff_layout *layout = &tiff->layout;
    const uint32_t steps[TIFF_AXES] = {1, 1, layout->is_planar ? 1 : layout->bands,
                                       layout->block_height, layout->block_width};
    for (int t = 0; t < TIFF_AXES; t++) {
        int axis = tiff->axis[t], start = axis < 0 ? 0 : box->start[axis];
        tiff->step[t] = (int)steps[t];
        tiff->next[t] = tiff->first[t] = start - start % tiff->step[t];
        tiff->end[t] = axis < 0 ? 1 : start + box->size[axis];
    }
    tiff->wanted = wanted;
    tiff->is_done = false;
    return 0;
}

static double nodata_value(TIFF *tiff)
{
    const TIFFField *field = TIFFFindField(tiff, TAG_GDAL_NODATA, TIFF_ASCII);
    const char *stored = NULL;
    char text[64] = "";
    uint32_t length = sizeof text;
    /* A libtiff that does not know the tag gives its length first. */
    if (field && TIFFFieldPassCount(field) && TIFFFieldReadCount(field) == TIFF_VARIABLE2)
        TIFFGetField(tiff, TAG_GDAL_NODATA, &length, &stored);
    else if (field && !TIFFFieldPassCount(field))
        TIFFGetField(tiff, TAG_GDAL_NODATA, &stored);
    if (stored)
        memcpy(text, stored, strnlen(stored, MIN(length, sizeof text - 1)));
    return strtod(text, NULL);
}

/* GDAL leaves out a block that has only its value for no data, or else only zeros. */
static void fill_absent(const struct tiff_source *source, uint8_t *out, size_t size)
{
    enum element_type type = source->source.format.type;
    double value = source->layout.bits % 8 ? 0 : nodata_value(source->tiff);
    uint64_t bits = 0;
    if (type == ELEMENT_FLOAT64)
        memcpy(&bits, &value, sizeof bits);
    else if (type == ELEMENT_FLOAT32)
        bits = bits_of_float((float)value);
    else if (type == ELEMENT_FLOAT16)
        bits = isnan(value) ? FLOAT16_NAN : float16_bits((float)value);
    else if (value >= -0x1p63 && value < 0x1p63)
        bits = (uint64_t)(int64_t)value;
    if (!element_is_float(type) &&
        element_value((const uint8_t *)&bits, source->source.format) != value)
        bits = 0;
    size_t bytes = (size_t)element_bytes(type);
    for (size_t i = 0; i < size; i++)
        out[i] = (uint8_t)(bits >> 8 * (i & (bytes - 1)));
}

static void swap_bytes(TIFF *tiff, void *samples, size_t size, uint32_t bits)
{
    if (!TIFFIsByteSwapped(tiff))
        return;
    if (bits == 16)
        TIFFSwabArrayOfShort(samples, (tmsize_t)size / 2);
    else if (bits == 32)
        TIFFSwabArrayOfLong(samples, (tmsize_t)size / 4);
    else if (bits == 64)
        TIFFSwabArrayOfLong8(samples, (tmsize_t)size / 8);
}

/* The rows may lie in two strips. */
static int read_plain_rows(struct tiff_source *source, uint32_t y, uint32_t rows, uint16_t plane,
                           struct prong_error *err)
{
    TIFF *tiff = source->tiff;
    const struct tiff_layout *layout = &source->layout;
    const struct tiff_stream *stream = &source->stream;
    size_t row_bytes = block_row_bytes(layout);
    for (uint32_t done = 0, count; done < rows; done += count) {
        uint32_t strip = TIFFComputeStrip(tiff, y + done, plane),
                 first = (y + done) % layout->plain_rows;
        count = MIN(rows - done, layout->plain_rows - first);
        uint64_t stored = TIFFGetStrileByteCount(tiff, strip), size = count * row_bytes;
        uint64_t offset = TIFFGetStrileOffset(tiff, strip) + first * row_bytes;
        uint8_t *out = source->block.data + done * row_bytes;
        if (!stored) {
            fill_absent(source, out, size);
            continue;
        }
        if (stored < first * row_bytes + size || !bytes_in_bounds(stream->file, offset, size))
            return fail_with(err, "it is cut short; copy it again");
        if (stream->file.data)
            memcpy(out, stream->file.data + offset, size);
        else if (retry_read_at(&stream->opened, out, size, offset, err) < 0)
            return -1;
        swap_bytes(tiff, out, size, layout->bits);
    }
    return 0;
}

static int read_block(struct tiff_source *source, const int *at, int rows, struct prong_error *err)
{
    TIFF *tiff = source->tiff;
    tiff_forget_error();
    int page = at[TIFF_GROUP] * (page_count(source) / source->groups) + at[TIFF_PAGE];
    if (page != source->current_page) {
        source->current_page = -1;
        if (!TIFFSetSubDirectory(tiff, ((const uint64_t *)source->pages.data)[page]))
            return tiff_fail(err);
        if (prepare_page(source, err) < 0)
            return -1;
        source->current_page = page;
    }
    bool is_tiled = TIFFIsTiled(tiff);
    uint32_t x = (uint32_t)at[TIFF_COLUMN], y = (uint32_t)at[TIFF_ROW];
    uint16_t plane = (uint16_t)at[TIFF_BAND];
    uint32_t index =
        is_tiled ? TIFFComputeTile(tiff, x, y, 0, plane) : TIFFComputeStrip(tiff, y, plane);
    size_t size =
        block_row_bytes(&source->layout) * (is_tiled ? source->layout.block_height : (size_t)rows);
    if (buffer_reserve(&source->block, size, err) < 0)
        return -1;
    if (source->layout.plain_rows)
        return read_plain_rows(source, y, (uint32_t)rows, plane, err);
    uint8_t *block = source->block.data;
    if (!TIFFGetStrileByteCount(tiff, index)) {
        fill_absent(source, block, size);
        return 0;
    }
    memset(block, 0, size); /* some codecs leave part of a damaged block unwritten */
    tmsize_t got = is_tiled ? TIFFReadEncodedTile(tiff, index, block, (tmsize_t)size)
                            : TIFFReadEncodedStrip(tiff, index, block, (tmsize_t)size);
    return got == (tmsize_t)size ? 0 : tiff_fail(err);
}

/* Gives the next block's place, and its box in `piece`. */
static void take_block(struct tiff_source *tiff, int *at, struct array_piece *piece)
{
    const struct tiff_layout *layout = &tiff->layout;
    ptrdiff_t bytes = element_bytes(tiff->source.format.type);
    const ptrdiff_t strides[TIFF_AXES] = {0, 0, bytes, bytes * (ptrdiff_t)block_row_samples(layout),
                                          bytes * tiff->step[TIFF_BAND]};
    bool carries = true;
    *piece = (struct array_piece){.box.size = {1, 1, 1, 1}};
    for (int t = TIFF_AXES - 1; t >= 0; t--) {
        int axis = tiff->axis[t];
        at[t] = tiff->next[t];
        if (axis >= 0) {
            piece->box.start[axis] = at[t];
            piece->box.size[axis] = MIN(tiff->step[t], tiff->source.shape.size[axis] - at[t]);
            piece->stride[axis] = strides[t];
        }
        if (carries) {
            carries = at[t] + tiff->step[t] >= tiff->end[t];
            tiff->next[t] = carries ? tiff->first[t] : at[t] + tiff->step[t];
        }
    }
    tiff->is_done = carries;
}

static int next_piece(struct array_source *source, struct array_piece *piece,
                      struct prong_error *err)
{
    struct tiff_source *tiff = (struct tiff_source *)source;
    const struct tiff_layout *layout = &tiff->layout;
    const struct array_box *box = &piece->box;
    int at[TIFF_AXES];
    do {
        if (tiff->is_done)
            return 0;
        take_block(tiff, at, piece);
    } while (tiff->wanted && !memchr(tiff->wanted + box->start[AXIS_CHANNEL], true,
                                     (size_t)box->size[AXIS_CHANNEL]));
    int rows = box->size[tiff->axis[TIFF_ROW]];
    bool is_narrow = layout->bits % 8;
    if (check_reads(tiff, read_block(tiff, at, rows, err), err) < 0 ||
        (is_narrow &&
         narrow_samples_widen(tiff->block.data, (size_t)rows, block_row_samples(layout),
                              layout->bits, &tiff->widened, err) < 0))
        return -1;
    piece->data = is_narrow ? tiff->widened.data : tiff->block.data;
    return 1;
}

struct array_source *tiff_array_source(struct tiff_source *tiff, struct array_axes axes,
                                       struct array_shape shape)
{
    tiff->source = (struct array_source){shape, tiff->source.format, select_box, next_piece};
    for (int t = 0; t < TIFF_AXES; t++)
        tiff->axis[t] = -1;
    for (int i = 0; i < tiff->rank; i++)
        tiff->axis[tiff->stored_axis[i]] = (int)axis_of_letter(axes.letters[i]);
    return &tiff->source;
}

void tiff_array_close(struct tiff_source *tiff)
{
    if (tiff->tiff)
        TIFFClose(tiff->tiff);
    tiff->tiff = NULL;
}

void tiff_array_free(struct tiff_source *tiff)
{
    tiff_array_close(tiff);
    buffer_free(&tiff->pages);
    buffer_free(&tiff->block);
    buffer_free(&tiff->widened);
}
