#include "io/pack/tiled_source.h"

enum { RING_ROWS = 2 * TILE_SIDE, ROW_MARGIN = BUFFER_ALIGNMENT };

static int select_region(struct image_source *source, struct region region, struct prong_error *err)
{
    struct tiled_source *tiled = (struct tiled_source *)source;
    struct tiled_crop *crop = &tiled->crop;
    if (tiled_crop_locate(crop, &tiled->record, region, tiled->kernels, err) < 0 ||
        tiled_crop_read(crop, tiled->kernels, err) < 0)
        return -1;
    tiled->next_tile_row = crop->tiles[0].top;
    struct extent strip = {crop->tiles[0].width * TILE_SIDE, TILE_SIDE};
    if (crop->layout.chroma_shift_x) {
        struct extent ring = {crop->tiles[1].width * TILE_SIDE + 2 * ROW_MARGIN, RING_ROWS};
        if (planes_allocate(&tiled->chroma, &tiled->chroma_memory, ring, 2, err) < 0)
            return -1;
        tiled->next_chroma_tile_row = crop->tiles[1].top;
    }
    return planes_allocate(&tiled->strip, &tiled->strip_memory, strip, source->channels, err);
}

/* The address of the ring's first decoded sample in a row of component 1 or 2. */
static uint8_t *chroma_row(const struct tiled_source *tiled, int component, int row)
{
    return tiled->chroma.plane[component - 1] + row % RING_ROWS * tiled->chroma.stride + ROW_MARGIN;
}

/* Decodes the next row of chroma tiles, and repeats the samples at the image's edges outside it. */
static void decode_chroma(struct tiled_source *tiled)
{
    const struct tiled_crop *crop = &tiled->crop;
    int tile_row = tiled->next_chroma_tile_row++;
    int to_edge = crop->layout.component[1].samples.width - crop->tiles[1].left * TILE_SIDE;
    int end = MIN(to_edge, crop->tiles[1].width * TILE_SIDE);
    for (int c = 1; c < RGB_CHANNELS; c++) {
        struct tile_run run = tiled_crop_run(crop, c, tile_row);
        tiled->kernels->decode_tiles(chroma_row(tiled, c, tile_row * TILE_SIDE),
                                     tiled->chroma.stride, &run);
        for (int y = run.first_row; y < run.end_row; y++) {
            uint8_t *row = chroma_row(tiled, c, tile_row * TILE_SIDE + y);
            row[-1] = row[0];
            row[end] = row[end - 1];
        }
    }
}

/* Fills the chroma planes of `rows`, which start at row `top` of the image. */
static void upsample_chroma(struct tiled_source *tiled, const struct planes *rows, int top)
{
    const struct tiled_crop *crop = &tiled->crop;
    int vertical = crop->layout.chroma_shift_y;
    int last_row = crop->layout.component[1].samples.height - 1;
    int column = crop->tiles[0].left * TILE_SIDE / 2 - crop->tiles[1].left * TILE_SIDE;
    for (int y = 0; y < rows->height; y++) {
        int near = (top + y) >> vertical;
        int far = vertical ? CLAMP(near + ((top + y) % 2 ? 1 : -1), 0, last_row) : near;
        while (tiled->next_chroma_tile_row <= MAX(near, far) / TILE_SIDE)
            decode_chroma(tiled);
        for (int c = 1; c < RGB_CHANNELS; c++)
            tiled->kernels->upsample_row(
                rows->plane[c] + y * rows->stride, chroma_row(tiled, c, near) + column,
                chroma_row(tiled, c, far) + column, DIVIDE_UP(rows->width, 2), vertical);
    }
}

static int next_strip(struct image_source *source, struct planes *strip, struct prong_error *err)
{
    (void)err;
    struct tiled_source *tiled = (struct tiled_source *)source;
    const struct tiled_crop *crop = &tiled->crop;
    int tile_row = tiled->next_tile_row++;
    struct tile_run run = {0};
    for (int c = 0; c < (crop->layout.chroma_shift_x ? 1 : source->channels); c++) {
        run = tiled_crop_run(crop, c, tile_row);
        tiled->kernels->decode_tiles(tiled->strip.plane[c], tiled->strip.stride, &run);
    }
    /* Colour is converted from the first tile's edge, where the rows are aligned. */
    int left = crop->samples[0].left % TILE_SIDE, width = crop->samples[0].width;
    int height = run.end_row - run.first_row;
    struct planes rows =
        planes_crop(tiled->strip, (struct region){0, run.first_row, left + width, height});
    if (crop->layout.chroma_shift_x)
        upsample_chroma(tiled, &rows, tile_row * TILE_SIDE + run.first_row);
    if (source->channels == RGB_CHANNELS)
        tiled->kernels->ycc_to_rgb(&rows);
    *strip = planes_crop(rows, (struct region){left, 0, width, height});
    return 0;
}

struct image_source *tiled_source_open(struct tiled_source *tiled, const struct record *record,
                                       const struct kernels *kernels)
{
    tiled->source =
        (struct image_source){{(int)record->entry.width, (int)record->entry.height},
                              record->entry.kind == RECORD_TILED_GREY ? 1 : RGB_CHANNELS,
                              select_region,
                              next_strip};
    tiled->kernels = kernels;
    tiled->record = *record;
    return &tiled->source;
}

void tiled_source_free(struct tiled_source *tiled)
{
    tiled_crop_free(&tiled->crop);
    buffer_free(&tiled->strip_memory);
    buffer_free(&tiled->chroma_memory);
}
