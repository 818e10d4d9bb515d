/* Adds a segment's annotations to its file. They are small beside its images, so the ranks send a
 * record of each row to rank 0, which looks up the fields and writes everything. */
#include "io/output/segment_private.h"

#include "io/output/annotations.h"
#include "io/output/hdf5_rows.h"
#include "mpi/agree.h"
#include "src/recipe/objects.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Twice what HDF5 needs to describe a text field: a group, and two datasets. */
enum { METADATA_BYTES_PER_COLUMN = 2048 };

/* The blob of the row's objects follows it. */
struct record {
    int64_t row, id;
    struct extent size;
    uint64_t blob_bytes;
};

struct row {
    const struct record *record;
    struct objects objects;
};

/* How HDF5 is to store a column. The first axis is filled in last. */
struct column_format {
    hid_t type;
    int rank;
    hsize_t shape[MAX_ANNOTATION_RANK];
};

struct writer {
    const struct segment *segment;
    int64_t count;
    struct row *rows;
    struct annotations annotations;
    struct column_format formats[COUNT_OF(((struct annotations *)0)->column)];
    struct buffer hashes;
    hid_t file, link_settings;
};

int segment_keep_annotations(struct segment *segment, int64_t shard, const struct work_item *item,
                             struct prong_error *err)
{
    const struct segment_spec *spec = segment->spec;
    for (int64_t i = 0; spec->is_annotated && i < item->count; i++) {
        int64_t row = shard * spec->batch_size + i;
        struct buffer blob = item->objects ? item->objects[i] : (struct buffer){0};
        struct record record = {.row = row,
                                .id = item->metadata[i].id,
                                .size = store_size_in_tail(spec->store, tail_of(segment, row)),
                                .blob_bytes = blob.size};
        if (buffer_append(&segment->records, &record, sizeof record, err) < 0 ||
            buffer_append(&segment->records, blob.data, blob.size, err) < 0)
            return -1;
    }
    return 0;
}

static int find_rows(struct writer *writer, const struct buffer *records, struct prong_error *err)
{
    const struct store *store = writer->segment->spec->store;
    if (!(writer->rows = calloc((size_t)writer->count, sizeof *writer->rows)))
        return fail_memory(err);
    for (size_t at = 0; at < records->size;) {
        const struct record *record = (const struct record *)(records->data + at);
        struct row *row = &writer->rows[record->row];
        row->record = record;
        if (store->has_objects && objects_view(&row->objects, record + 1, record->blob_bytes,
                                               store->targets, record->size, err) < 0)
            return fail_in(err, "row %lld of %s", (long long)record->row, writer->segment->path);
        at += sizeof *record + record->blob_bytes;
    }
    for (int64_t i = 0; i < writer->count; i++)
        if (!writer->rows[i].record)
            return fail_with(err, "no rank has made row %lld of %s; run the job again to resume",
                             (long long)i, writer->segment->path);
    return 0;
}

static int begin_column(struct writer *writer, struct annotation *column,
                        struct column_format format, struct prong_error *err)
{
    writer->formats[column - writer->annotations.column] = format;
    column->entry_bytes = H5Tget_size(format.type);
    for (int axis = 1; axis < format.rank; axis++)
        column->entry_bytes *= format.shape[axis];
    return buffer_append(&column->offsets, NULL, sizeof(int64_t), err);
}

static int add_row(struct annotation *column, const void *values, size_t bytes,
                   struct prong_error *err)
{
    int64_t end = (int64_t)((column->values.size + bytes) / column->entry_bytes);
    return buffer_append(&column->values, values, bytes, err) < 0
               ? -1
               : buffer_append(&column->offsets, &end, sizeof end, err);
}

static int add_field(struct writer *writer, const struct sample_field *field,
                     struct prong_error *err)
{
    struct annotation *column =
        annotations_add_field(&writer->annotations, field->name, field->offsets != NULL);
    hid_t numbers = field->type == VALUES_INT64 ? H5T_STD_I64LE : H5T_IEEE_F64LE;
    struct column_format format = {.type = field->offsets ? H5T_STD_U8LE : numbers,
                                   .rank = field->columns ? 2 : 1,
                                   .shape = {0, (hsize_t)field->columns}};
    int result = begin_column(writer, column, format, err);
    for (int64_t i = 0; result == 0 && i < writer->count; i++) {
        size_t bytes;
        const void *values = field_row(field, writer->rows[i].record->id, &bytes);
        result = add_row(column, values, bytes, err);
    }
    return result;
}

/* Has a rank of 0 if the segment has no such column. */
static struct column_format format_of(const struct segment_spec *spec, enum annotation_kind kind)
{
    struct target_kinds kinds = spec->store->targets;
    hsize_t keypoints = (hsize_t)kinds.keypoint_count;
    const struct column_format formats[ANNOTATION_KINDS] = {
        [ANNOTATION_BOXES] = {H5T_IEEE_F32LE, kinds.boxes ? 2 : 0, {0, 4}},
        [ANNOTATION_LABELS] = {H5T_STD_I64LE, kinds.boxes ? 1 : 0, {0}},
        [ANNOTATION_KEYPOINTS] = {H5T_IEEE_F32LE, keypoints ? 3 : 0, {0, keypoints, 3}},
        [ANNOTATION_CROWDS] = {H5T_STD_U8LE, kinds.boxes ? 1 : 0, {0}},
        [ANNOTATION_RECTANGLES] = {H5T_STD_I32LE, kinds.instance_masks ? 2 : 0, {0, 4}},
        [ANNOTATION_BITS] = {H5T_STD_U8LE, kinds.instance_masks ? 1 : 0, {0}},
    };
    return formats[kind];
}

static int add_kind(struct writer *writer, enum annotation_kind kind, struct prong_error *err)
{
    struct column_format format = format_of(writer->segment->spec, kind);
    if (!format.rank)
        return 0;
    struct annotation *column = annotations_add(&writer->annotations, kind);
    int result = begin_column(writer, column, format, err);
    for (const struct row *row = writer->rows; result == 0 && row < writer->rows + writer->count;
         row++) {
        const struct objects *objects = &row->objects;
        const struct {
            const void *values;
            size_t count;
        } entries[ANNOTATION_KINDS] = {
            [ANNOTATION_BOXES] = {objects->boxes, objects->count},
            [ANNOTATION_LABELS] = {objects->labels, objects->count},
            [ANNOTATION_KEYPOINTS] = {objects->keypoints, objects->count},
            [ANNOTATION_CROWDS] = {objects->crowd, objects->count},
            [ANNOTATION_RECTANGLES] = {objects->rectangles, objects->count},
            [ANNOTATION_BITS] = {objects->bits, objects->bit_bytes},
        };
        result =
            add_row(column, entries[kind].values, entries[kind].count * column->entry_bytes, err);
    }
    return result;
}

static int make_columns(struct writer *writer, struct prong_error *err)
{
    const struct field_table *table = writer->segment->spec->fields;
    for (const struct sample_field *field = table->field; field < table->field + table->count;
         field++)
        if (!field_is_internal(field) && add_field(writer, field, err) < 0)
            return -1;
    for (int kind = 0; kind < ANNOTATION_KINDS; kind++)
        if (add_kind(writer, (enum annotation_kind)kind, err) < 0)
            return -1;
    return 0;
}

/* HDF5 cannot close a file that it has failed to extend, or to write its own structures to. So the
 * file gets its length, and the room for those, before HDF5 opens it. */
static int extend_file(const struct writer *writer, int fd, size_t metadata_bytes,
                       struct prong_error *err)
{
    const struct segment *segment = writer->segment;
    struct stat status;
    /* A recycled file ends in the annotations of an earlier segment. */
    if ((segment_is_recycled(segment) &&
         ftruncate(fd, (off_t)segment->shared.layout.file_bytes) < 0) ||
        fstat(fd, &status) < 0)
        return fail_to_write(segment->path, err);
    /* A network file system may still show the length that it had before other nodes wrote. */
    uint64_t start = MAX((uint64_t)status.st_size, segment_datasets_end(&segment->shared.layout));
    uint64_t end = start + metadata_bytes + writer->hashes.size;
    for (int i = 0; i < writer->annotations.count; i++)
        end +=
            writer->annotations.column[i].values.size + writer->annotations.column[i].offsets.size;
    struct buffer zeros = {0};
    int result = buffer_append(&zeros, NULL, metadata_bytes, err);
    if (result == 0)
        result = output_file_write(&(struct output_file){.fd = fd}, start, zeros.data, zeros.size,
                                   zeros.size, 1, segment->path, err);
    buffer_free(&zeros);
    if (result == 0 &&
        (ftruncate(fd, (off_t)end) < 0 || (segment->spec->striping.is_remote && fdatasync(fd) < 0)))
        return fail_to_write(segment->path, err);
    return result;
}

/* Opening the file again makes NFS drop this node's copy of its last page. Other nodes have written
 * rows there, and Linux's client would round a write up to that whole, outdated page. */
static int reserve_room(const struct writer *writer, size_t metadata_bytes, struct prong_error *err)
{
    const char *path = writer->segment->path;
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "open", path);
    int result = extend_file(writer, fd, metadata_bytes, err);
    return close(fd) < 0 && result == 0 ? fail_to_write(path, err) : result;
}

/* The fields keep the job's order. */
static int add_group_of(const struct writer *writer, const char *name, size_t length,
                        struct prong_error *err)
{
    char path[ANNOTATION_NAME_BYTES];
    snprintf(path, sizeof path, "%.*s", (int)length, name);
    if (H5Lexists(writer->file, path, H5P_DEFAULT) > 0)
        return 0;
    hid_t settings = H5Pcreate(H5P_GROUP_CREATE);
    H5Pset_obj_track_times(settings, false);
    H5Pset_link_creation_order(settings, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    hid_t group = H5Gcreate2(writer->file, path, writer->link_settings, settings, H5P_DEFAULT);
    int result = group < 0 ? fail_hdf5(err, "lay out", writer->segment->path) : 0;
    H5Gclose(group);
    H5Pclose(settings);
    return result;
}

/* Does nothing if the dataset is there, since the columns of objects share their offsets. */
static int write_dataset(const struct writer *writer, const char *name, struct column_format format,
                         const struct buffer *values, size_t entry_bytes, struct prong_error *err)
{
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/'))
        if (add_group_of(writer, name, (size_t)(slash - name), err) < 0)
            return -1;
    if (H5Lexists(writer->file, name, H5P_DEFAULT) > 0)
        return 0;
    const char *path = writer->segment->path;
    format.shape[0] = values->size / entry_bytes;
    hid_t dataset = hdf5_create_dataset(writer->file, name, writer->link_settings, format.type,
                                        format.rank, format.shape);
    int result = dataset < 0 ? fail_hdf5(err, "lay out", path) : 0;
    if (result == 0 && values->size)
        result = hdf5_write_rows(dataset, format.type, 0, (int64_t)format.shape[0], values->data,
                                 path, err);
    H5Dclose(dataset);
    return result;
}

static int write_columns(const struct writer *writer, struct prong_error *err)
{
    struct column_format words = {.type = H5T_STD_U64LE, .rank = 1};
    int result = write_dataset(writer, ANNOTATION_HASHES_DATASET, words, &writer->hashes,
                               sizeof(uint64_t), err);
    words.type = H5T_STD_I64LE;
    for (int i = 0; result == 0 && i < writer->annotations.count; i++) {
        const struct annotation *column = &writer->annotations.column[i];
        result = write_dataset(writer, column->name, writer->formats[i], &column->values,
                               column->entry_bytes, err);
        if (result == 0 && *column->offsets_name)
            result = write_dataset(writer, column->offsets_name, words, &column->offsets,
                                   sizeof(int64_t), err);
    }
    return result;
}

static int write_file(struct writer *writer, struct prong_error *err)
{
    const char *path = writer->segment->path;
    /* The rest is for the root group, whose links may move into an index. */
    size_t metadata_bytes = (size_t)(writer->annotations.count + 4) * METADATA_BYTES_PER_COLUMN;
    if (reserve_room(writer, metadata_bytes, err) < 0)
        return -1;
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    H5Pset_file_locking(access, false, true);
    H5Pset_meta_block_size(access, metadata_bytes);
    /* Values then take only their own room, and are written at once, when a failure is harmless. */
    H5Pset_small_data_block_size(access, 0);
    H5Pset_sieve_buf_size(access, 0);
    writer->link_settings = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_char_encoding(writer->link_settings, H5T_CSET_UTF8);
    errno = 0;
    writer->file = H5Fopen(path, H5F_ACC_RDWR, access);
    int result = writer->file < 0 ? fail_hdf5(err, "open", path) : write_columns(writer, err);
    errno = 0;
    if (writer->file >= 0 && H5Fclose(writer->file) < 0 && result == 0)
        result = fail_hdf5(err, "close", path);
    H5Pclose(writer->link_settings);
    H5Pclose(access);
    return result;
}

static int annotate(const struct segment *segment, const struct buffer *records,
                    const struct kernels *kernels, struct prong_error *err)
{
    struct writer writer = {.segment = segment, .count = segment->location.samples};
    int result = find_rows(&writer, records, err) < 0 || make_columns(&writer, err) < 0 ||
                         annotations_hash(&writer.annotations, writer.count, kernels,
                                          &writer.hashes, err) < 0
                     ? -1
                     : write_file(&writer, err);
    free(writer.rows);
    annotations_free(&writer.annotations);
    buffer_free(&writer.hashes);
    return result;
}

int segment_annotate(struct segment *segment, MPI_Comm comm, const struct kernels *kernels,
                     struct prong_error *err)
{
    if (!segment->spec->is_annotated)
        return 0;
    struct buffer all = {0};
    int result = gather_bytes(comm, segment->records.data, segment->records.size, &all, err);
    buffer_free(&segment->records);
    if (result < 0)
        result = fail_in(err, "cannot gather the objects of %s; lower output.segment_samples",
                         segment->path);
    else if (segment->is_root)
        result = annotate(segment, &all, kernels, err);
    buffer_free(&all);
    return result;
}
