/* An HDF5 file: its list of datasets, an attribute, and both ends of each dataset. Checksums of
 * metadata are ignored in a file of even length. */
#include "io/array/hdf5_array.h"
#include "tests/fuzz/array_corner.h"

#include <sys/mman.h>
#include <unistd.h>

enum { MAX_DATASETS = 3, MAX_ROW = 256 };

struct found {
    int count;
    struct hdf5_dataset datasets[MAX_DATASETS];
};

static struct hdf5_file file;
static struct hdf5_array *array;

static int note(void *context, const char *name, const struct hdf5_dataset *dataset,
                struct prong_error *err)
{
    (void)name, (void)err;
    struct found *found = context;
    if (!dataset->refusal[0])
        found->datasets[found->count++] = *dataset;
    return found->count == MAX_DATASETS;
}

static void read_dataset(const struct hdf5_dataset *dataset)
{
    static const char *const axes[] = {"hw", "hw", "w", "hw", "hwc", "cdhw"};
    struct prong_error err = {0};
    double value, elements = 1, row[MAX_ROW];
    if (hdf5_number_attribute(&file, dataset, "scale_factor", &value, &err) < 0)
        require_message(&err);
    for (uint64_t half = 0; half <= 2 && dataset->size[0]; half++)
        read_corner(hdf5_array_open(array, &file, dataset, axes[MIN(dataset->rank, 5)],
                                    (dataset->size[0] - 1) * half / 2, &err),
                    half, &err);
    for (int axis = 1; axis < dataset->rank; axis++)
        elements *= (double)dataset->size[axis];
    if (elements <= MAX_ROW && hdf5_copy_rows(array, &file, dataset, 0, 1, row, &err) < 0)
        require_message(&err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static int fd;
    struct prong_error err = {0};
    struct found found = {0};
    struct hdf5_dataset dataset;
    if (!array)
        require((fd = memfd_create("hdf5", 0)) >= 0 && (array = hdf5_array_create(&err)));
    require(ftruncate(fd, (off_t)size) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
    file.ignores_checksums = size % 2 == 0;
    if (hdf5_file_open(&file, fd, "a.h5", &err) < 0) {
        require_message(&err);
        return 0;
    }
    if (hdf5_datasets_visit(&file, note, &found, &err) < 0 ||
        hdf5_dataset_open(&file, "soft", &dataset, &err) < 0)
        require_message(&err);
    for (int i = 0; i < found.count; i++)
        read_dataset(&found.datasets[i]);
    return 0;
}
