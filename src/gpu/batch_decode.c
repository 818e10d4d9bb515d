/* Gets a sample's pixels to the GPU: as tiles with the tasks that decode them, or decoded by the
 * CPU. */
#include "src/gpu/batch_parts.h"

#include <string.h>

enum { WORD_ROW_BYTES = TILE_LANES * sizeof(uint32_t) };

_Static_assert(sizeof(struct gpu_tile) == sizeof(struct tile), "tiles are copied as they are");

static uint32_t tile_bits(const struct tile *tile)
{
    uint32_t bits = 0;
    for (int i = 0; i < TILE_PAIRS; i++)
        bits += (tile->widths[i] & 15u) + (tile->widths[i] >> 4);
    return bits;
}

/* Copies a run's tiles to `tiles`, and adds its words to the stream that starts at `words`. */
static bool copy_run(struct batch_builder *builder, const struct tile_run *run, struct tile *tiles,
                     uint32_t words)
{
    /* A valid pack's tiles are in order, but a correct checksum does not prove that. */
    const struct tile *first = run->tiles, *last = run->tiles;
    for (const struct tile *tile = run->tiles; tile < run->tiles + run->count; tile++) {
        first = tile->first_bit < first->first_bit ? tile : first;
        last = tile->first_bit >= last->first_bit ? tile : last;
    }
    uint32_t first_word = first->first_bit / 32;
    size_t bytes =
        (size_t)(DIVIDE_UP(last->first_bit + tile_bits(last), 32) - first_word) * WORD_ROW_BYTES;
    size_t offset = builder->used.upload;
    builder->used.upload += bytes;
    if (!batch_has_room(builder))
        return false;
    memcpy(builder->upload + offset, run->words + (size_t)first_word * TILE_LANES, bytes);
    memcpy(tiles, run->tiles, (size_t)run->count * sizeof *tiles);
    for (int t = 0; t < run->count; t++)
        tiles[t].first_bit += ((uint32_t)((offset - words) / WORD_ROW_BYTES) - first_word) * 32;
    return true;
}

static void add_component(struct batch_builder *builder, const struct tiled_crop *crop, int c,
                          uint32_t out)
{
    struct region tiles = crop->tiles[c];
    size_t count = (size_t)tiles.width * (size_t)tiles.height;
    size_t quant_bytes = BLOCK_COEFFICIENTS * sizeof(uint16_t);
    struct gpu_decode_task *task =
        &batch_add_task(builder, LAUNCH_DECODE, count * TILE_LANES)->decode;
    task->tiles_across = (uint32_t)tiles.width;
    task->out = out;
    task->quant = batch_allocate(&builder->used.upload, quant_bytes);
    task->tiles = batch_allocate(&builder->used.upload, count * sizeof(struct tile));
    task->words = batch_allocate(&builder->used.upload, 0);
    if (!batch_has_room(builder))
        return;
    memcpy(builder->upload + task->quant, tiled_crop_run(crop, c, tiles.top).quant, quant_bytes);
    struct tile *copies = (struct tile *)(builder->upload + task->tiles);
    for (int row = 0; row < tiles.height; row++, copies += tiles.width) {
        struct tile_run run = tiled_crop_run(crop, c, tiles.top + row);
        if (!copy_run(builder, &run, copies, task->words))
            return;
    }
}

static struct extent tiles_extent(struct region tiles)
{
    return (struct extent){tiles.width * TILE_SIDE, tiles.height * TILE_SIDE};
}

/* `image` starts at the region's corner. Conversion starts at the quad that holds it. */
static void add_color(struct batch_builder *builder, const struct tiled_crop *crop,
                      struct gpu_planes image, struct gpu_planes chroma)
{
    struct region region = crop->samples[0], known = crop->samples[1];
    int before = region.left % GPU_QUAD, quads_across = DIVIDE_UP(before + region.width, GPU_QUAD);
    int shift_x = crop->layout.chroma_shift_x, shift_y = crop->layout.chroma_shift_y;
    int chroma_left = crop->tiles[1].left * TILE_SIDE, chroma_top = crop->tiles[1].top * TILE_SIDE;
    image.first -= (uint32_t)before;
    batch_add_task(builder, LAUNCH_COLOR, (size_t)quads_across * (size_t)region.height)->color =
        (struct gpu_color_task){
            .image = image,
            .quads_across = (uint32_t)quads_across,
            .shift_x = shift_x,
            .shift_y = shift_y,
            .chroma = chroma,
            .left = region.left - before - (chroma_left << shift_x),
            .top = region.top - (chroma_top << shift_y),
            .known = {known.left - chroma_left, known.top - chroma_top, known.width, known.height},
        };
}

struct gpu_planes batch_add_decode(struct batch_builder *builder, const struct tiled_crop *crop)
{
    int components = crop->layout.components;
    bool subsampled = crop->layout.chroma_shift_x;
    struct gpu_planes chroma = {0};
    struct gpu_planes image =
        batch_allocate_planes(&builder->used.scratch, tiles_extent(crop->tiles[0]), components);
    if (subsampled)
        chroma = batch_allocate_planes(&builder->used.scratch, tiles_extent(crop->tiles[1]), 2);
    for (int c = 0; c < components; c++)
        add_component(builder, crop, c,
                      c && subsampled ? chroma.first + (uint32_t)(c - 1) * chroma.plane_bytes
                                      : image.first + (uint32_t)c * image.plane_bytes);
    image.first += (uint32_t)(crop->samples[0].top % TILE_SIDE) * image.stride +
                   (uint32_t)(crop->samples[0].left % TILE_SIDE);
    if (components == RGB_CHANNELS)
        add_color(builder, crop, image, chroma);
    return image;
}

int batch_decode_on_cpu(struct batch_builder *builder, struct image_source *source,
                        struct region region, struct gpu_planes image, struct prong_error *err)
{
    if (source->select(source, region, err) < 0)
        return -1;
    struct planes strip;
    for (int top = 0; top < region.height; top += strip.height) {
        if (source->next_strip(source, &strip, err) < 0)
            return -1;
        for (int c = 0; c < source->channels; c++) {
            uint8_t *plane = builder->upload + image.first + (size_t)c * image.plane_bytes;
            for (int y = 0; y < strip.height; y++)
                memcpy(plane + (size_t)(top + y) * image.stride, strip.plane[c] + y * strip.stride,
                       (size_t)region.width);
        }
    }
    return 0;
}
