#include "io/pack/array_record.h"

#include "io/decode/decoder.h"
#include "src/base/hash.h"

#include <string.h>

enum { CHUNK_ELEMENTS = 1 << 14, MAX_CHUNK_WIDTH = 256, MAX_VOLUME_CHUNK_HEIGHT = 16 };
enum { CHECKSUM_BYTES = sizeof(uint64_t) };

/* The smallest that needs no more chunks than `limit` would. */
static int even_part(int size, int limit)
{
    return DIVIDE_UP(size, DIVIDE_UP(size, limit));
}

static struct chunk_grid grid_of(const struct array_head *head, size_t offset)
{
    struct chunk_grid grid = {.element_bytes = (size_t)element_bytes(head->type), .offset = offset};
    int room = CHUNK_ELEMENTS;
    for (int axis = ARRAY_AXES - 1; axis >= 0; axis--) {
        int limit = axis == AXIS_WIDTH                                  ? MAX_CHUNK_WIDTH
                    : axis == AXIS_HEIGHT && head->size[AXIS_DEPTH] > 1 ? MAX_VOLUME_CHUNK_HEIGHT
                                                                        : room;
        grid.size[axis] = (int)head->size[axis];
        grid.chunk[axis] = even_part(grid.size[axis], limit);
        room =
            grid.chunk[axis] < grid.size[axis] && axis == AXIS_DEPTH ? 1 : room / grid.chunk[axis];
    }
    return grid;
}

/* The bytes of an array with its checksums, or 0 if no record could hold it. */
static size_t array_bytes(const struct array_head *head)
{
    double elements = 1;
    for (int axis = 0; axis < ARRAY_AXES; axis++)
        elements *= head->size[axis] <= MAX_ARRAY_SIDE ? head->size[axis] : 0;
    if (elements == 0 || elements > UINT32_MAX || head->type >= ELEMENT_TYPE_COUNT)
        return 0;
    struct chunk_grid grid = grid_of(head, 0);
    size_t checksums = CHECKSUM_BYTES;
    for (int axis = 0; axis < ARRAY_AXES; axis++)
        checksums *= (size_t)DIVIDE_UP(grid.size[axis], grid.chunk[axis]);
    return (size_t)elements * grid.element_bytes + checksums;
}

struct chunk {
    struct array_piece piece; /* with no data yet */
    size_t offset, size;      /* its checksum follows */
};

/* Chunks lie in C order, as do the elements of each. Those at the edges are smaller. */
static struct chunk chunk_at(const struct chunk_grid *grid, const int *start)
{
    struct chunk chunk = {.size = grid->element_bytes};
    size_t before = 0, slab = grid->element_bytes, index = 0, count = 1;
    for (int axis = ARRAY_AXES - 1; axis >= 0; axis--) {
        int size = MIN(grid->chunk[axis], grid->size[axis] - start[axis]);
        chunk.piece.box.start[axis] = start[axis];
        chunk.piece.box.size[axis] = size;
        chunk.piece.stride[axis] = (ptrdiff_t)chunk.size;
        chunk.size *= (size_t)size;
        before = (size_t)start[axis] * slab + (size_t)size * before;
        slab *= (size_t)grid->size[axis];
        index += (size_t)(start[axis] / grid->chunk[axis]) * count;
        count *= (size_t)DIVIDE_UP(grid->size[axis], grid->chunk[axis]);
    }
    chunk.offset = grid->offset + before + index * CHECKSUM_BYTES;
    return chunk;
}

/* These two walk over the chunks under a box. */
static void first_chunk(const struct chunk_grid *grid, const struct array_box *box, int *at)
{
    for (int axis = 0; axis < ARRAY_AXES; axis++)
        at[axis] = box->start[axis] - box->start[axis] % grid->chunk[axis];
}

static bool next_chunk(const struct chunk_grid *grid, const struct array_box *box, int *at)
{
    for (int axis = ARRAY_AXES - 1; axis >= 0; axis--) {
        at[axis] += grid->chunk[axis];
        if (at[axis] < box->start[axis] + box->size[axis])
            return true;
        at[axis] = box->start[axis] - box->start[axis] % grid->chunk[axis];
    }
    return false;
}

static int fill_chunks(struct array_source *source, const struct chunk_grid *grid,
                       const uint8_t *record, struct prong_error *err)
{
    struct array_box whole = array_whole_box(source->shape);
    struct array_piece piece;
    int more = source->select(source, &whole, NULL, err);
    while (more >= 0 && (more = source->next_piece(source, &piece, err)) > 0) {
        int at[ARRAY_AXES];
        if (!array_piece_clip(&piece, &whole))
            continue;
        first_chunk(grid, &piece.box, at);
        do {
            struct chunk chunk = chunk_at(grid, at);
            chunk.piece.data = record + chunk.offset;
            array_piece_copy(chunk.piece, piece, source->format.type);
        } while (next_chunk(grid, &piece.box, at));
    }
    return more;
}

/* With `kernels`, it stores each chunk's hash and extends the digest by that. Without, it adds the
 * finished digest and the chunk's offset to each. */
static void seal_chunks(const struct chunk_grid *grid, const struct kernels *kernels,
                        uint8_t *record, uint64_t *digest)
{
    struct array_box whole = {0};
    int at[ARRAY_AXES] = {0};
    memcpy(whole.size, grid->size, sizeof whole.size);
    do {
        struct chunk chunk = chunk_at(grid, at);
        uint8_t *end = record + chunk.offset + chunk.size;
        uint64_t checksum;
        if (kernels) {
            checksum = kernels->hash(record + chunk.offset, chunk.size);
            *digest = hash_extend(*digest, &checksum, sizeof checksum);
        } else {
            memcpy(&checksum, end, sizeof checksum);
            checksum += *digest + chunk.offset;
        }
        memcpy(end, &checksum, sizeof checksum);
    } while (next_chunk(grid, &whole, at));
}

int array_record_encode(struct array_source *const sources[ROLE_COUNT],
                        const struct kernels *kernels, struct buffer *out, struct pack_entry *entry,
                        struct prong_error *err)
{
    struct array_record_head head = {0};
    struct chunk_grid grids[ROLE_COUNT];
    size_t size = sizeof head;
    for (int role = 0; role < ROLE_COUNT; role++) {
        const struct array_source *source = sources[role];
        struct array_head *own = &head.role[role];
        if (!source)
            continue;
        *own = (struct array_head){.type = (uint8_t)source->format.type,
                                   .big_endian = source->format.big_endian,
                                   .has_depth = source->shape.has_depth};
        memcpy(own->size, source->shape.size, sizeof own->size);
        size_t bytes = array_bytes(own);
        if (!bytes || size + bytes > UINT32_MAX ||
            (uint64_t)own->size[AXIS_HEIGHT] * own->size[AXIS_WIDTH] > IMAGE_MAX_PIXELS)
            return fail_with(err,
                             "a pack holds samples of up to 4 GiB, and %d pixels in a plane; read "
                             "this one in place, with no pack or cache",
                             IMAGE_MAX_PIXELS);
        grids[role] = grid_of(own, size);
        size += bytes;
    }
    if (buffer_reserve(out, size, err) < 0)
        return -1;
    for (int role = 0; role < ROLE_COUNT; role++) {
        if (!sources[role])
            continue;
        if (fill_chunks(sources[role], &grids[role], out->data, err) < 0)
            return -1;
        seal_chunks(&grids[role], kernels, out->data, &head.digest);
    }
    for (int role = 0; role < ROLE_COUNT; role++)
        if (sources[role])
            seal_chunks(&grids[role], NULL, out->data, &head.digest);
    memcpy(out->data, &head, sizeof head);
    *entry = (struct pack_entry){.checksum = kernels->hash(out->data, sizeof head),
                                 .size = (uint32_t)size,
                                 .kind = RECORD_ORIGINAL,
                                 .orientation = ORIENTATION_UPRIGHT,
                                 .width = head.role[ROLE_INPUT].size[AXIS_WIDTH],
                                 .height = head.role[ROLE_INPUT].size[AXIS_HEIGHT]};
    return 0;
}

/* A pack's parts are opened for random reads, so the kernel would fetch one chunk at a time. */
static void prefetch_runs(const struct array_record_source *reader)
{
    const struct array_box *box = &reader->box;
    size_t start = 0, end = 0;
    int at[ARRAY_AXES];
    first_chunk(&reader->grid, box, at);
    do {
        struct chunk chunk = chunk_at(&reader->grid, at);
        if (reader->wanted && !memchr(reader->wanted + at[AXIS_CHANNEL], true,
                                      (size_t)chunk.piece.box.size[AXIS_CHANNEL]))
            continue;
        if (end && chunk.offset != end)
            record_prefetch(&reader->record, start, end - start);
        start = chunk.offset == end ? start : chunk.offset;
        end = chunk.offset + chunk.size + CHECKSUM_BYTES;
    } while (next_chunk(&reader->grid, box, at));
    if (end - start > ARRAY_PIECE_BYTES)
        record_prefetch(&reader->record, start, end - start);
}

static int select_box(struct array_source *source, const struct array_box *box, const bool *wanted,
                      struct prong_error *err)
{
    (void)err;
    struct array_record_source *reader = (struct array_record_source *)source;
    reader->box = *box;
    reader->wanted = wanted;
    reader->is_done = false;
    first_chunk(&reader->grid, box, reader->next);
    if (!reader->record.memory)
        prefetch_runs(reader);
    return 0;
}

static int next_piece(struct array_source *source, struct array_piece *piece,
                      struct prong_error *err)
{
    struct array_record_source *reader = (struct array_record_source *)source;
    struct chunk chunk;
    const struct array_box *box = &chunk.piece.box;
    do {
        if (reader->is_done)
            return 0;
        chunk = chunk_at(&reader->grid, reader->next);
        reader->is_done = !next_chunk(&reader->grid, &reader->box, reader->next);
    } while (reader->wanted && !memchr(reader->wanted + box->start[AXIS_CHANNEL], true,
                                       (size_t)box->size[AXIS_CHANNEL]));
    uint64_t checksum;
    if (record_read(&reader->record, chunk.offset, chunk.size + sizeof checksum, &reader->bytes,
                    err) < 0)
        return -1;
    memcpy(&checksum, reader->bytes.data + chunk.size, sizeof checksum);
    if (reader->kernels->hash(reader->bytes.data, chunk.size) + reader->digest + chunk.offset !=
        checksum)
        return fail_damaged(&reader->record, chunk.offset, chunk.size + sizeof checksum, err);
    *piece = chunk.piece;
    piece->data = reader->bytes.data;
    return 1;
}

struct array_source *array_record_open(struct array_record_source *reader,
                                       const struct record *record, enum sample_role role,
                                       const struct kernels *kernels, struct prong_error *err)
{
    struct array_record_head head;
    if (record_read_head(record, sizeof head, kernels, &reader->bytes, err) < 0)
        return NULL;
    memcpy(&head, reader->bytes.data, sizeof head);
    const struct array_head *own = &head.role[role];
    size_t offset = sizeof head, bytes = array_bytes(own);
    for (int before = 0; before < (int)role; before++)
        offset += array_bytes(&head.role[before]);
    if (!bytes || offset + bytes > record->entry.size ||
        (!own->has_depth && own->size[AXIS_DEPTH] > 1)) {
        record_set_damaged(record, 0, sizeof head, err);
        return NULL;
    }
    reader->record = *record;
    reader->kernels = kernels;
    reader->digest = head.digest;
    reader->grid = grid_of(own, offset);
    reader->source = (struct array_source){
        .shape.has_depth = own->has_depth,
        .format = {own->type, own->big_endian && reader->grid.element_bytes > 1},
        .select = select_box,
        .next_piece = next_piece};
    memcpy(reader->source.shape.size, own->size, sizeof own->size);
    return &reader->source;
}
