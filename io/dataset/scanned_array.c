#include "io/dataset/scanned_array.h"

#include "io/array/array_file.h"
#include "io/dataset/arrays.h"
#include "src/base/files.h"

#include <stdlib.h>
#include <string.h>

/* It passes on the pieces of the file's own source, and checks the file after each. */
struct scanned_array {
    struct array_source source, *own;
    struct array_file file;
    struct containers *containers; /* NULL unless the file is a stack */
    uint32_t input;
};

static int check_unchanged(const struct scanned_array *array, struct prong_error *err)
{
    return array->containers && array->file.has_fd
               ? containers_check_fd(array->containers, array->input, array->file.fd, err)
               : 0;
}

/* After a failure too, since a change is the better explanation. */
static int finish_call(const struct scanned_array *array, int result, struct prong_error *err)
{
    if (result != 0 && check_unchanged(array, err) < 0)
        return -1;
    return result < 0 ? array_file_fail(&array->file, err) : result;
}

static int select_box(struct array_source *source, const struct array_box *box, const bool *wanted,
                      struct prong_error *err)
{
    struct scanned_array *array = (struct scanned_array *)source;
    return finish_call(array, array->own->select(array->own, box, wanted, err), err);
}

static int next_piece(struct array_source *source, struct array_piece *piece,
                      struct prong_error *err)
{
    struct scanned_array *array = (struct scanned_array *)source;
    return finish_call(array, array->own->next_piece(array->own, piece, err), err);
}

int scanned_array_choose(struct array_file *file, const struct array_origin *origin,
                         struct prong_error *err)
{
    /* Its one array would stand for the input and for each target within the file. */
    if (file->format != FILE_HDF5 && *origin->name && !origin->has_own_file)
        return fail_with(err, "%s is no HDF5 file, as the first is; leave it out", file->path);
    if (file->format != FILE_HDF5 || (*file->name && strcmp(file->name, origin->name) == 0))
        return 0;
    if (!*origin->name)
        return fail_with(err, "%s is an HDF5 file, and the first is not; leave it out", file->path);
    if (array_file_choose(file, origin->name, err) < 0)
        return -1;
    struct hdf5_packing first = {origin->scale, origin->offset};
    if (hdf5_packing_check(&file->hdf5, &file->dataset, first, err) == 0)
        return 0;
    *file->name = '\0';
    return array_file_fail(file, err);
}

int scanned_array_open_member(struct array_file *file, struct dataset_reader *reader,
                              const struct dataset *scan, int64_t id, struct prong_error *err)
{
    char path[PATH_MAX];
    const struct dataset *whole = reader->dataset;
    if (dataset_file_path(scan, id, path, err) < 0)
        return -1;
    reader->dataset = scan;
    int result = dataset_read_file(reader, id, err);
    reader->dataset = whole;
    if (result < 0 && error_is_bad_image(err)) {
        err->code = PRONG_ERROR_OTHER;
        return fail_in(err, "%s", path);
    }
    return result < 0
               ? -1
               : array_file_open_image(file, path,
                                       (struct bytes){reader->bytes.data, reader->bytes.size}, err);
}

/* The next sample is often in the same stack, which then stays open. */
static int open_stack(struct scanned_array *array, const struct dataset *scan, uint32_t input,
                      struct prong_error *err)
{
    if (array->file.is_open && array->containers == scan->containers && array->input == input)
        return 0;
    array->containers = scan->containers;
    array->input = input;
    return array_file_open(&array->file, containers_path(scan->containers, input), err);
}

static int open_file(struct scanned_array *array, struct dataset_reader *reader,
                     const struct dataset *scan, int64_t id, enum sample_role role,
                     struct prong_error *err)
{
    const struct array_origin *origin = &scan->scan.array_origins[role];
    if (scan->scan.header->kind == SCAN_STACKS)
        return open_stack(array, scan, origin->first_input + scan->scan.locations[id].file, err);
    array->containers = NULL;
    if (scan->containers)
        return scanned_array_open_member(&array->file, reader, scan, id, err);
    char path[PATH_MAX];
    if (array_origin_path(origin, scan, catalog_name(&scan->catalog, id), path, err) < 0 ||
        array_file_open(&array->file, path, err) < 0)
        return -1;
    const struct stat *status = &array->file.status;
    int64_t metadata[] = {status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec};
    if (role == ROLE_INPUT)
        change_tracker_add_read(
            scan->changes, id,
            &(struct buffer){.data = (uint8_t *)metadata, .size = sizeof metadata});
    return 0;
}

struct array_source *scanned_array_open(struct scanned_array **state, struct dataset_reader *reader,
                                        const struct dataset *scan, int64_t id,
                                        enum sample_role role, struct prong_error *err)
{
    if (!*state && !(*state = calloc(1, sizeof **state))) {
        (void)fail_memory(err);
        return NULL;
    }
    struct scanned_array *array = *state;
    const struct array_origin *origin = &scan->scan.array_origins[role];
    array->own = NULL;
    if (open_file(array, reader, scan, id, role, err) == 0 &&
        scanned_array_choose(&array->file, origin, err) == 0)
        array->own = array_file_source(&array->file, origin->axes, scan->array_rows[id], err);
    if (!array->own) {
        check_unchanged(array, err);
        return NULL;
    }
    if (array_kind_check(scan->arrays.role[role], array->own->format.type, array->own->shape, false,
                         err) < 0) {
        finish_call(array, -1, err);
        return NULL;
    }
    array->source =
        (struct array_source){array->own->shape, array->own->format, select_box, next_piece};
    return &array->source;
}

void scanned_array_free(struct scanned_array *array)
{
    if (array)
        array_file_free(&array->file);
    free(array);
}
