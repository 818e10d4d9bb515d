#include "io/array/npy_array.h"

#include <string.h>

enum {
    USUAL_HEADER_BYTES = 256,
    MAX_HEADER_BYTES = 128 << 10,
    /* Reading through a gap of this size costs about as much as another call. */
    MAX_GAP_BYTES = 4096,
};

static int read_bytes(struct npy_source *npy, uint64_t offset, size_t size, struct prong_error *err)
{
    if (buffer_reserve(&npy->bytes, size, err) < 0)
        return -1;
    return retry_read_at(&npy->file, npy->bytes.data, size, offset, err);
}

static int read_header(struct npy_source *npy, struct prong_error *err)
{
    uint64_t size = (uint64_t)npy->file.status.st_size;
    size_t usual = MIN(size, USUAL_HEADER_BYTES), most = MIN(size, MAX_HEADER_BYTES);
    if (read_bytes(npy, 0, usual, err) < 0)
        return -1;
    if (npy_header_parse(npy->bytes.data, usual, size, &npy->header, err) == 0)
        return 0;
    return read_bytes(npy, 0, most, err) < 0
               ? -1
               : npy_header_parse(npy->bytes.data, most, size, &npy->header, err);
}

int npy_open(struct npy_source *npy, const struct opened_file *file, struct stored_array *stored,
             struct prong_error *err)
{
    npy->file = *file;
    if (read_header(npy, err) < 0)
        return -1;
    *stored = (struct stored_array){.rank = npy->header.dimensions, .format = npy->header.format};
    memcpy(stored->size, npy->header.shape, sizeof stored->size);
    return 0;
}

static bool wants_all(const bool *wanted, int first, int count)
{
    return !wanted || !memchr(wanted + first, false, (size_t)count);
}

/* A piece is one read. It grows from the shortest stride outwards while that wastes little. */
static int select_box(struct array_source *source, const struct array_box *box, const bool *wanted,
                      struct prong_error *err)
{
    (void)err;
    struct npy_source *npy = (struct npy_source *)source;
    ptrdiff_t span = element_bytes(source->format.type);
    npy->box = *box;
    npy->wanted = wanted;
    npy->is_done = false;
    /* The kernels are fastest on whole pixels. */
    if (npy->stride[AXIS_CHANNEL] == span &&
        span * source->shape.size[AXIS_CHANNEL] <= MAX_GAP_BYTES) {
        npy->box.start[AXIS_CHANNEL] = 0;
        npy->box.size[AXIS_CHANNEL] = source->shape.size[AXIS_CHANNEL];
    }
    bool grows = true;
    for (int i = 0; i < ARRAY_AXES; i++) {
        int axis = npy->order[i], size = npy->box.size[axis];
        ptrdiff_t stride = npy->stride[axis];
        npy->next[axis] = npy->box.start[axis];
        npy->step[axis] = 1;
        if (size == 1)
            continue;
        grows &=
            stride - span <= MAX_GAP_BYTES && (axis != AXIS_CHANNEL || stride <= MAX_GAP_BYTES ||
                                               wants_all(wanted, npy->box.start[axis], size));
        if (grows)
            npy->step[axis] = (int)MIN((ARRAY_PIECE_BYTES - span) / stride + 1, size);
        span += (npy->step[axis] - 1) * stride;
        grows &= npy->step[axis] == size;
    }
    return 0;
}

static struct array_box take_box(struct npy_source *npy)
{
    struct array_box box;
    bool carries = true;
    for (int i = 0; i < ARRAY_AXES; i++) {
        int axis = npy->order[i], end = npy->box.start[axis] + npy->box.size[axis];
        box.start[axis] = npy->next[axis];
        box.size[axis] = MIN(npy->step[axis], end - npy->next[axis]);
        if (carries) {
            npy->next[axis] += box.size[axis];
            carries = npy->next[axis] == end;
            if (carries)
                npy->next[axis] = npy->box.start[axis];
        }
    }
    npy->is_done = carries;
    return box;
}

static int next_piece(struct array_source *source, struct array_piece *piece,
                      struct prong_error *err)
{
    struct npy_source *npy = (struct npy_source *)source;
    const struct array_box *box = &piece->box;
    do {
        if (npy->is_done)
            return 0;
        piece->box = take_box(npy);
    } while (npy->wanted && !memchr(npy->wanted + box->start[AXIS_CHANNEL], true,
                                    (size_t)box->size[AXIS_CHANNEL]));
    ptrdiff_t start = 0, span = element_bytes(source->format.type);
    for (int axis = 0; axis < ARRAY_AXES; axis++) {
        piece->stride[axis] = npy->stride[axis];
        start += box->start[axis] * npy->stride[axis];
        span += (box->size[axis] - 1) * npy->stride[axis];
    }
    if (read_bytes(npy, npy->offset + (uint64_t)start, (size_t)span, err) < 0)
        return -1;
    piece->data = npy->bytes.data;
    return 1;
}

struct array_source *npy_open_sample(struct npy_source *npy, struct array_axes axes,
                                     struct array_shape shape, int64_t index)
{
    const struct npy_header *header = &npy->header;
    npy->source = (struct array_source){shape, header->format, select_box, next_piece};
    npy->offset = header->offset;
    ptrdiff_t stride = element_bytes(header->format.type);
    int placed = 0;
    for (int i = 0; i < header->dimensions; i++) {
        int d = header->is_fortran ? i : header->dimensions - 1 - i;
        if (d < axes.is_stacked) {
            npy->offset += (uint64_t)(index * stride);
        } else {
            enum array_axis axis = axis_of_letter(axes.letters[d - axes.is_stacked]);
            npy->order[placed++] = (int)axis;
            npy->stride[axis] = stride;
        }
        stride *= header->shape[d];
    }
    for (int axis = 0; axis < ARRAY_AXES; axis++)
        if (!strchr(axes.letters, AXIS_LETTERS[axis])) {
            npy->order[placed++] = axis;
            npy->stride[axis] = stride;
        }
    return &npy->source;
}

int npy_read_table(struct npy_source *npy, uint8_t *out, struct prong_error *err)
{
    const struct npy_header *header = &npy->header;
    size_t bytes = (size_t)element_bytes(header->format.type);
    size_t rows = header->is_fortran && header->dimensions ? (size_t)header->shape[0] : 1;
    size_t columns = header->count / rows;
    if (rows == 1 || columns == 1)
        return retry_read_at(&npy->file, out, header->count * bytes, header->offset, err);
    if (read_bytes(npy, header->offset, header->count * bytes, err) < 0)
        return -1;
    for (size_t i = 0; i < header->count; i++)
        memcpy(out + (i % rows * columns + i / rows) * bytes, npy->bytes.data + i * bytes, bytes);
    return 0;
}

void npy_free(struct npy_source *npy)
{
    buffer_free(&npy->bytes);
}
