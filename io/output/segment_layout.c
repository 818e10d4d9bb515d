#include "io/output/segment_layout.h"

#include "io/output/annotations.h"
#include "io/output/hdf5_rows.h"

#include <errno.h>
#include <string.h>

enum {
    /* Twice what HDF5 needs to describe a view with the longest list of deferred steps. */
    METADATA_BYTES_PER_VIEW = 4096,
    ERASURE_WORDS = sizeof(struct stored_erasure) / sizeof(uint32_t),
};

size_t segment_metadata_bytes(const struct store *store)
{
    return METADATA_BYTES + (size_t)(store->view_count - 1) * METADATA_BYTES_PER_VIEW;
}

uint64_t segment_datasets_end(const struct segment_layout *layout)
{
    uint64_t end = 0;
    for (const struct dataset_layout *at = layout->dataset; at < layout->dataset + DATASET_COUNT;
         at++)
        end = MAX(end, at->offset + at->rows * at->row_bytes);
    return end;
}

static hid_t make_image_type(enum dtype dtype)
{
    if (dtype == DTYPE_UINT8)
        return H5Tcopy(H5T_STD_U8LE);
    /* h5py would widen a true bfloat16 type to float32, so those are stored as their bits. */
    if (dtype == DTYPE_BFLOAT16)
        return H5Tcopy(H5T_STD_U16LE);
    hid_t type = H5Tcopy(H5T_IEEE_F32LE);
    if (dtype == DTYPE_FLOAT16) {
        H5Tset_fields(type, 15, 10, 5, 0, 10);
        H5Tset_size(type, 2);
        H5Tset_ebias(type, 15);
    }
    return type;
}

/* Takes over `type`. */
static bool add_dataset(struct hdf5_segment *segment, int number, const char *name, hid_t type,
                        int rank, const hsize_t *shape)
{
    segment->type[number] = type;
    segment->dataset[number] =
        hdf5_create_dataset(segment->file, name, H5P_DEFAULT, type, rank, shape);
    return segment->dataset[number] >= 0;
}

static bool add_attribute(hid_t owner, const char *name, hid_t type, const void *value)
{
    hid_t space = H5Screate(H5S_SCALAR);
    hid_t attribute = H5Acreate2(owner, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool written = H5Awrite(attribute, type, value) >= 0;
    H5Aclose(attribute);
    H5Sclose(space);
    return written;
}

static bool add_number(hid_t owner, const char *name, int64_t value)
{
    return add_attribute(owner, name, H5T_STD_I64LE, &value);
}

/* Parallel HDF5 cannot write strings of variable length. */
static bool add_text(hid_t owner, const char *name, const char *text)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, strlen(text) + 1);
    bool written = add_attribute(owner, name, type, text);
    H5Tclose(type);
    return written;
}

/* Returns the rank of the dataset of a view, or of the masks. */
static int find_shape(const struct store *store, int view, hsize_t samples,
                      hsize_t shape[1 + ARRAY_AXES])
{
    shape[0] = samples;
    if (store->sizes_vary) {
        shape[1] = view == MASK_PART ? store->mask_bytes / sizeof(uint16_t)
                                     : store->view[view].bytes / store->value_bytes;
        return 2;
    }
    int sizes[ARRAY_AXES], count = store_shape(store, view, sizes);
    for (int i = 0; i < count; i++)
        shape[1 + i] = (hsize_t)sizes[i];
    return 1 + count;
}

static bool add_view(struct hdf5_segment *segment, const struct store *store, int index,
                     hsize_t samples)
{
    const struct view_store *view = &store->view[index];
    hsize_t draws[] = {samples, (hsize_t)view->erasure_count, ERASURE_WORDS};
    bool made = !view->erasure_count || add_dataset(segment, DATASET_ERASURES + index,
                                                    view_dataset_name(ERASURES_DATASET, index).text,
                                                    H5Tcopy(H5T_STD_U32LE), 3, draws);
    hsize_t shape[1 + ARRAY_AXES];
    int rank = find_shape(store, index, samples, shape);
    made &=
        add_dataset(segment, DATASET_IMAGES + index, view_dataset_name(IMAGES_DATASET, index).text,
                    make_image_type(store->dtype), rank, shape);
    hid_t images = segment->dataset[DATASET_IMAGES + index];
    if (store->sizes_vary)
        made &= add_number(images, "channels", view->channels);
    if (store->is_array)
        made &= add_number(images, ARRAY_ATTRIBUTE, 1);
    made &= add_text(images, "dtype", dtype_names[store->dtype]);
    made &= add_text(images, "layout", layout_names[store->layout]);
    made &= add_text(images, "deferred", view->deferred);
    return made;
}

static bool add_masks(struct hdf5_segment *segment, const struct store *store, hsize_t samples)
{
    hsize_t shape[1 + ARRAY_AXES];
    int rank = find_shape(store, MASK_PART, samples, shape);
    bool made =
        add_dataset(segment, DATASET_MASKS, MASKS_DATASET, H5Tcopy(H5T_STD_U16LE), rank, shape);
    made &= add_number(segment->dataset[DATASET_MASKS], "fill", store->mask_fill);
    return made;
}

/* Makes every call even after a failure: they are collective. */
static bool add_contents(struct hdf5_segment *segment, const struct segment_spec *spec,
                         struct segment_location location)
{
    hsize_t samples = (hsize_t)location.samples, shards = (hsize_t)location.shards;
    bool made =
        add_dataset(segment, DATASET_CHECKSUMS, "checksums", H5Tcopy(H5T_STD_U64LE), 1, &shards);
    for (int c = 0; c < METADATA_COLUMNS; c++) {
        const struct metadata_column *column = &metadata_columns[c];
        hid_t type = column->type == COLUMN_BYTE ? H5T_STD_U8LE : hdf5_column_type(column);
        made &= add_dataset(segment, DATASET_COLUMNS + c, column->name, H5Tcopy(type), 1, &samples);
    }
    made &= add_number(segment->file, "format_version", spec->version);
    made &= add_number(segment->file, "epoch", location.epoch);
    made &= add_number(segment->file, "segment", location.index);
    made &= add_number(segment->file, "first_position", location.first_position);
    made &= add_number(segment->file, "batch_size", spec->batch_size);
    if (spec->is_annotated)
        made &= add_number(segment->file, ANNOTATED_ATTRIBUTE, 1);
    if (spec->store->sizes_vary)
        made &= add_dataset(segment, DATASET_SIZES, SIZES_DATASET, H5Tcopy(H5T_STD_I32LE), 2,
                            (hsize_t[]){samples, 2});
    if (spec->store->has_buckets)
        made &= add_dataset(segment, DATASET_PADDED_SIZES, PADDED_SIZES_DATASET,
                            H5Tcopy(H5T_STD_I32LE), 2, (hsize_t[]){samples, 2});
    for (int v = 0; v < spec->store->view_count; v++)
        made &= add_view(segment, spec->store, v, samples);
    if (spec->store->mask_bytes)
        made &= add_masks(segment, spec->store, samples);
    return made;
}

static bool find_datasets(const struct hdf5_segment *segment, struct segment_location location,
                          struct segment_layout *layout)
{
    *layout = (struct segment_layout){0};
    for (int i = 0; i < DATASET_COUNT; i++) {
        if (!segment->dataset[i])
            continue;
        uint64_t rows = (uint64_t)(i == DATASET_CHECKSUMS ? location.shards : location.samples);
        layout->dataset[i] =
            (struct dataset_layout){.offset = H5Dget_offset(segment->dataset[i]),
                                    .rows = rows,
                                    .row_bytes = H5Dget_storage_size(segment->dataset[i]) / rows};
        if (layout->dataset[i].offset == HADDR_UNDEF)
            return false;
    }
    return true;
}

/* All of HDF5's own structures share one block, which stays at the file's start only if it is too
 * small to be aligned. */
static hid_t make_access(MPI_Comm comm, const struct segment_spec *spec)
{
    hid_t access = file_access_make(comm, &spec->striping);
    hsize_t bytes = segment_metadata_bytes(spec->store), alignment = 1;
    H5Pget_alignment(access, NULL, &alignment);
    H5Pset_alignment(access, bytes + 1, alignment);
    H5Pset_meta_block_size(access, bytes);
    return access;
}

int hdf5_segment_create(struct hdf5_segment *segment, struct segment_layout *layout, MPI_Comm comm,
                        const struct segment_spec *spec, struct segment_location location,
                        const char *path, struct prong_error *err)
{
    hid_t access = make_access(comm, spec);
    /* With no times in it, the whole file is the same from run to run. */
    hid_t creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_obj_track_times(creation, false);
    errno = 0;
    *segment = (struct hdf5_segment){.file = H5Fcreate(path, H5F_ACC_TRUNC, creation, access)};
    int result = segment->file < 0 ? fail_hdf5(err, "create", path) : 0;
    H5Pclose(creation);
    H5Pclose(access);
    if (result == 0 &&
        !(add_contents(segment, spec, location) && find_datasets(segment, location, layout)))
        result = fail_hdf5(err, "lay out", path);
    return result;
}

int hdf5_segment_close(struct hdf5_segment *segment, const char *path, struct prong_error *err)
{
    for (int i = 0; i < DATASET_COUNT; i++)
        if (segment->dataset[i]) {
            H5Dclose(segment->dataset[i]);
            H5Tclose(segment->type[i]);
        }
    hid_t file = segment->file;
    *segment = (struct hdf5_segment){0};
    errno = 0;
    return file > 0 && H5Fclose(file) < 0 ? fail_hdf5(err, "close", path) : 0;
}
