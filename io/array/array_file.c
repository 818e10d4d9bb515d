#include "io/array/array_file.h"

#include "io/array/narrow_samples.h"
#include "io/decode/formats.h"
#include "io/decode/ifd.h"
#include "src/base/files.h"
#include "src/base/retry.h"

#include <fcntl.h>
#include <unistd.h>

#define PNG_MAGIC "\x89PNG\r\n\x1A\n"
#define HDF5_MAGIC "\x89HDF\r\n\x1A\n"

enum { MAGIC_BYTES = 8, MIN_USER_BLOCK = 512 };

int array_file_fail(const struct array_file *file, struct prong_error *err)
{
    if (error_is_bad_image(err))
        err->code = PRONG_ERROR_OTHER;
    return strstr(err->text, file->path) ? -1 : fail_in(err, "%s", file->path);
}

static void close_file(struct array_file *file)
{
    tiff_array_close(&file->tiff);
    if (file->has_fd)
        close(file->fd);
    file->is_open = file->has_fd = false;
    *file->name = '\0';
}

/* A PNG cannot be decoded in part. A palette's indices are its values. */
static int open_png(struct array_file *file, struct bytes bytes, struct prong_error *err)
{
    struct raster raster = {0};
    file->format = FILE_PNG;
    if (png_read(&file->png, bytes, &raster, err) < 0)
        return -1;
    struct extent size = raster.size;
    if (raster.bits < 8 &&
        narrow_samples_widen(raster.top_row, (size_t)size.height, (size_t)size.width,
                             (size_t)raster.bits, &file->widened, err) < 0)
        return -1;
    bool is_deep = raster.bits > 8;
    file->stored =
        (struct stored_array){.rank = 3,
                              .size = {size.height, size.width, raster.samples},
                              .format = {is_deep ? ELEMENT_UINT16 : ELEMENT_UINT8, is_deep}};
    memory_array_open(&file->pixels, raster.bits < 8 ? file->widened.data : raster.top_row,
                      (struct array_shape){.size = {raster.samples, 1, size.height, size.width}},
                      file->stored.format, true);
    return 0;
}

static int read_png(struct array_file *file, const struct opened_file *opened,
                    struct prong_error *err)
{
    size_t size = (size_t)opened->status.st_size;
    if (size > IMAGE_MAX_BYTES)
        return fail_with(err, "it is larger than the limit of %zu bytes", IMAGE_MAX_BYTES);
    if (buffer_reserve(&file->png_file, size, err) < 0 ||
        retry_read_at(opened, file->png_file.data, size, 0, err) < 0)
        return -1;
    return open_png(file, (struct bytes){file->png_file.data, size}, err);
}

static int open_tiff(struct array_file *file, struct tiff_stream stream, struct prong_error *err)
{
    file->format = FILE_TIFF;
    return tiff_array_open(&file->tiff, stream, &file->stored, err);
}

static int fail_unknown(struct bytes start, struct prong_error *err)
{
    if (bytes_start_with(start, "CDF"))
        return fail_with(err,
                         "it is classic NetCDF, which is not HDF5; convert it with nccopy -k nc4");
    if (bytes_start_with(start, "PK"))
        return fail_with(err, "it is a zip archive, as numpy.savez writes; unzip it, or save each "
                              "array with numpy.save");
    if (start.size < MAGIC_BYTES)
        return fail_with(err, "it is empty or cut short; copy it again");
    return fail_with(err, "it is no .npy, HDF5, TIFF or PNG file, and only those are read as "
                          "arrays or under dataset.depth: full; convert it, or leave it out");
}

/* HDF5's signature may follow a user block, whose size is a power of two. Returns 1 if it does. */
static int find_later_hdf5_magic(const struct opened_file *file, struct prong_error *err)
{
    char magic[MAGIC_BYTES];
    for (uint64_t at = MIN_USER_BLOCK; at + sizeof magic <= (uint64_t)file->status.st_size;
         at *= 2) {
        if (retry_read_at(file, magic, sizeof magic, at, err) < 0)
            return -1;
        if (memcmp(magic, HDF5_MAGIC, sizeof magic) == 0)
            return 1;
    }
    return 0;
}

static int open_content(struct array_file *file, struct prong_error *err)
{
    /* Opening a pipe would otherwise wait for ever. */
    for (int failures = 0; (file->fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0;) {
        error_set_errno(err, "open", file->path);
        if (!retry_after_pause(&failures, err))
            return -1;
    }
    file->has_fd = true;
    if (fstat(file->fd, &file->status) < 0)
        return fail_errno(err, "read", file->path);
    if (!S_ISREG(file->status.st_mode))
        return fail_with(err, "it is not an ordinary file");
    size_t size = (size_t)file->status.st_size;
    uint8_t magic[MAGIC_BYTES];
    struct bytes start = {magic, MIN(size, sizeof magic)};
    struct opened_file opened = {file->fd, file->path, file->status};
    if (retry_read_at(&opened, magic, start.size, 0, err) < 0)
        return -1;
    if (bytes_start_with(start, PNG_MAGIC))
        return read_png(file, &opened, err);
    if (ifd_has_signature(start))
        return open_tiff(file, (struct tiff_stream){.file.size = size, .opened = opened}, err);
    file->format = bytes_start_with(start, NPY_MAGIC) ? FILE_NPY : FILE_HDF5;
    if (file->format == FILE_NPY)
        return npy_open(&file->npy, &opened, &file->stored, err);
    int is_hdf5 = bytes_start_with(start, HDF5_MAGIC) ? 1 : find_later_hdf5_magic(&opened, err);
    if (is_hdf5 < 0)
        return -1;
    return is_hdf5 ? hdf5_file_open(&file->hdf5, file->fd, file->path, err)
                   : fail_unknown(start, err);
}

int array_file_open(struct array_file *file, const char *path, struct prong_error *err)
{
    close_file(file);
    snprintf(file->path, sizeof file->path, "%s", path);
    file->is_open = open_content(file, err) == 0;
    return file->is_open ? 0 : array_file_fail(file, err);
}

int array_file_open_image(struct array_file *file, const char *path, struct bytes bytes,
                          struct prong_error *err)
{
    close_file(file);
    snprintf(file->path, sizeof file->path, "%s", path);
    int result = bytes_start_with(bytes, PNG_MAGIC) ? open_png(file, bytes, err)
                 : ifd_has_signature(bytes)
                     ? open_tiff(file, (struct tiff_stream){.file = bytes}, err)
                     : fail_with(err, "it is no TIFF or PNG, and only those are read under "
                                      "dataset.depth: full; convert it, or remove that key");
    return result < 0 ? array_file_fail(file, err) : 0;
}

int array_file_choose(struct array_file *file, const char *name, struct prong_error *err)
{
    const struct hdf5_dataset *dataset = &file->dataset;
    if (file->format != FILE_HDF5 || (*name && strcmp(file->name, name) == 0))
        return 0;
    *file->name = '\0';
    if ((!file->hdf5_array && !(file->hdf5_array = hdf5_array_create(err))) ||
        hdf5_dataset_open(&file->hdf5, name, &file->dataset, err) < 0)
        return array_file_fail(file, err);
    file->stored = (struct stored_array){.rank = dataset->rank, .format = dataset->format};
    for (int d = 0; d < dataset->rank; d++)
        file->stored.size[d] = (int64_t)MIN(dataset->size[d], INT64_MAX);
    snprintf(file->name, sizeof file->name, "%s", name);
    return 0;
}

static int find_shape(const struct array_file *file, struct array_axes *axes,
                      struct array_shape *shape, struct prong_error *err)
{
    if (file->format >= FILE_TIFF && axes->is_stacked)
        return fail_with(err,
                         "it is an image, and the first file is a stack of samples; leave it out");
    if (file->format == FILE_PNG)
        *axes = (struct array_axes){.letters = "hwc"};
    if (file->format == FILE_TIFF && tiff_array_complete_axes(&file->tiff, axes, err) < 0)
        return -1;
    if (!*axes->letters)
        return fail_with(err, "it is no TIFF or PNG, as the first file is; leave it out");
    return stored_sample_shape(&file->stored, *axes, shape, err);
}

int array_file_shape(const struct array_file *file, struct array_axes axes,
                     struct array_shape *shape, struct prong_error *err)
{
    return find_shape(file, &axes, shape, err) < 0 ? array_file_fail(file, err) : 0;
}

static struct array_source *open_source(struct array_file *file, struct array_axes axes,
                                        int64_t index, struct prong_error *err)
{
    struct array_shape shape = {0};
    if (find_shape(file, &axes, &shape, err) < 0)
        return NULL;
    if (axes.is_stacked && (index < 0 || index >= file->stored.size[0])) {
        error_set(err, PRONG_ERROR_OTHER,
                  "it has no sample %lld; if it has changed, start the job again",
                  (long long)index);
        return NULL;
    }
    switch (file->format) {
    case FILE_NPY:
        return npy_open_sample(&file->npy, axes, shape, index);
    case FILE_HDF5:
        return hdf5_array_open(file->hdf5_array, &file->hdf5, &file->dataset, axes.letters,
                               (uint64_t)index, err);
    case FILE_TIFF:
        return tiff_array_source(&file->tiff, axes, shape);
    default:
        return &file->pixels.source;
    }
}

struct array_source *array_file_source(struct array_file *file, struct array_axes axes,
                                       int64_t index, struct prong_error *err)
{
    struct array_source *source = open_source(file, axes, index, err);
    if (!source)
        array_file_fail(file, err);
    return source;
}

int array_file_read_table(struct array_file *file, uint8_t *out, struct prong_error *err)
{
    int result;
    if (file->format == FILE_NPY)
        result = npy_read_table(&file->npy, out, err);
    else if (file->format == FILE_HDF5)
        result = hdf5_copy_rows(file->hdf5_array, &file->hdf5, &file->dataset, 0,
                                file->dataset.rank ? file->dataset.size[0] : 1, out, err);
    else
        result = fail_with(
            err, "it is an image, and not a table of numbers; save those with numpy.save");
    return result < 0 ? array_file_fail(file, err) : 0;
}

void array_file_free(struct array_file *file)
{
    close_file(file);
    npy_free(&file->npy);
    tiff_array_free(&file->tiff);
    hdf5_array_destroy(file->hdf5_array);
    hdf5_file_free(&file->hdf5);
    decoder_free(&file->png);
    buffer_free(&file->png_file);
    buffer_free(&file->widened);
}
