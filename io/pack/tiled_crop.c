#include "io/pack/tiled_crop.h"

_Static_assert((int)TILE_BYTES_AFTER <= BUFFER_SLACK && (int)TILE_BYTES_BEFORE <= PACK_ALIGNMENT,
               "tile decoders stay inside the buffer");

static const struct tile_row *row_entry(const struct tiled_crop *crop, int component, int tile_row)
{
    const struct tile_row *rows =
        (const struct tile_row *)(crop->head.data + crop->layout.rows_offset);
    return &rows[crop->layout.component[component].first_row + tile_row];
}

/* Upsampling reads one more sample on each side. */
static void subsample(int *start, int *length, int samples)
{
    int first = MAX(*start / 2 - 1, 0), last = MIN((*start + *length - 1) / 2 + 1, samples - 1);
    *start = first;
    *length = last - first + 1;
}

static void locate_component(struct tiled_crop *crop, int c, struct region samples)
{
    struct extent all = crop->layout.component[c].samples;
    if (c && crop->layout.chroma_shift_x)
        subsample(&samples.left, &samples.width, all.width);
    if (c && crop->layout.chroma_shift_y)
        subsample(&samples.top, &samples.height, all.height);
    int left = samples.left / TILE_SIDE, top = samples.top / TILE_SIDE;
    crop->samples[c] = samples;
    crop->tiles[c] =
        (struct region){left, top, DIVIDE_UP(samples.left + samples.width, TILE_SIDE) - left,
                        DIVIDE_UP(samples.top + samples.height, TILE_SIDE) - top};
}

int tiled_crop_locate(struct tiled_crop *crop, const struct record *record, struct region region,
                      const struct kernels *kernels, struct prong_error *err)
{
    struct extent size = {(int)record->entry.width, (int)record->entry.height};
    crop->record = *record;
    crop->layout = tiled_layout_of(record->entry.kind, size);
    if (record_read_head(record, crop->layout.head_bytes, kernels, &crop->head, err) < 0)
        return -1;
    size_t start = SIZE_MAX, end = 0;
    for (int c = 0; c < crop->layout.components; c++) {
        locate_component(crop, c, region);
        for (int r = 0; r < crop->tiles[c].height; r++) {
            const struct tile_row *row = row_entry(crop, c, crop->tiles[c].top + r);
            if (row->offset % PACK_ALIGNMENT || row->size < crop->layout.component[c].words_offset)
                return fail_damaged(record, 0, crop->layout.head_bytes, err);
            start = MIN(start, row->offset);
            end = MAX(end, (size_t)row->offset + row->size);
        }
    }
    crop->body_offset = start;
    crop->body_size = end - start;
    return 0;
}

static bool row_is_sound(const struct tiled_crop *crop, int c, int tile_row,
                         const struct kernels *kernels)
{
    const struct tile_row *row = row_entry(crop, c, tile_row);
    if (kernels->hash(crop->body.data + (row->offset - crop->body_offset), row->size) !=
        row->checksum)
        return false;
    size_t lane_bits = (row->size - crop->layout.component[c].words_offset) / TILE_LANES * 8;
    struct tile_run run = tiled_crop_run(crop, c, tile_row);
    for (int t = 0; t < run.count; t++)
        if (run.tiles[t].first_bit > MIN(lane_bits, TILE_MOST_LANE_BITS))
            return false;
    return true;
}

int tiled_crop_read(struct tiled_crop *crop, const struct kernels *kernels, struct prong_error *err)
{
    if (record_read(&crop->record, crop->body_offset, crop->body_size, &crop->body, err) < 0)
        return -1;
    for (int c = 0; c < crop->layout.components; c++)
        for (int r = crop->tiles[c].top; r < crop->tiles[c].top + crop->tiles[c].height; r++)
            if (!row_is_sound(crop, c, r, kernels))
                return fail_damaged(&crop->record, row_entry(crop, c, r)->offset,
                                    row_entry(crop, c, r)->size, err);
    return 0;
}

struct tile_run tiled_crop_run(const struct tiled_crop *crop, int component, int tile_row)
{
    const uint8_t *row =
        crop->body.data + (row_entry(crop, component, tile_row)->offset - crop->body_offset);
    int top = crop->samples[component].top - tile_row * TILE_SIDE;
    return (struct tile_run){
        .tiles = (const struct tile *)row + crop->tiles[component].left,
        .count = crop->tiles[component].width,
        .words = (const uint32_t *)(row + crop->layout.component[component].words_offset),
        .steps = (const uint16_t *)crop->head.data + (ptrdiff_t)component * BLOCK_COEFFICIENTS,
        .first_row = MAX(top, 0),
        .end_row = MIN(top + crop->samples[component].height, TILE_SIDE),
    };
}

void tiled_crop_free(struct tiled_crop *crop)
{
    buffer_free(&crop->head);
    buffer_free(&crop->body);
}
