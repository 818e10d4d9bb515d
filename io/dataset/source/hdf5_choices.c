#include "io/dataset/source/hdf5_choices.h"

#include "io/dataset/field_specs.h"
#include "src/base/text.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>

enum { LIST_BYTES = 1024, MIN_SLOW_SAMPLES = 4 };

static bool is_same_path(const char *given, const char *path)
{
    return given && strcmp(given + strspn(given, "/"), path) == 0;
}

static bool has_name(const char *path, const char *const *names)
{
    while (*names && strcasecmp(basename(path), *names) != 0)
        names++;
    return *names;
}

static bool looks_like_target(const char *path)
{
    const char *name = basename(path);
    return strcasestr(name, "label") || strcasestr(name, "mask") || strcasestr(name, "target") ||
           strcmp(name, "unitPar") == 0; /* CosmoFlow's */
}

/* The datasets that one rule would choose. */
struct choice {
    int count, rank;
    char name[HDF5_NAME_BYTES];
};

static void add_to_choice(struct choice *choice, const char *name, int rank)
{
    choice->count++;
    choice->rank = rank;
    snprintf(choice->name, sizeof choice->name, "%s", name);
}

static bool take_choice(const struct choice *choice, char name[HDF5_NAME_BYTES])
{
    if (choice->count == 1)
        memcpy(name, choice->name, HDF5_NAME_BYTES);
    return choice->count == 1;
}

struct image_search {
    const struct dataset_settings *settings;
    struct field_specs fields;
    struct choice all, untargeted, deep, well_named;
    int max_rank;
};

static bool has_other_use(const struct image_search *search, const char *name)
{
    for (int i = 0; i < search->fields.count; i++) {
        const struct node *source = search->fields.spec[i].first;
        for (int left = search->fields.spec[i].source_count; left--; source = source->next)
            if (is_same_path(source->text, name))
                return true;
    }
    return is_same_path(search->settings->label_field, name) ||
           is_same_path(search->settings->masks, name);
}

static int note_images(void *context, const char *name, const struct hdf5_dataset *dataset,
                       struct prong_error *err)
{
    (void)err;
    static const char *const usual[] = {"image",  "images", "data", "input", "inputs",
                                        "fields", "full",   "x",    NULL};
    struct image_search *search = context;
    /* Another file may hold the samples. What a soft link leads to is visited anyway. */
    int rank = dataset->link == HDF5_EXTERNAL_LINK ? HDF5_MAX_RANK : dataset->rank;
    if (rank < 2 || has_other_use(search, name))
        return 0;
    add_to_choice(&search->all, name, rank);
    if (dataset->other_type || looks_like_target(name))
        return 0;
    add_to_choice(&search->untargeted, name, rank);
    search->max_rank = MAX(search->max_rank, rank);
    if (rank > 2)
        add_to_choice(&search->deep, name, rank);
    if (has_name(name, usual))
        add_to_choice(&search->well_named, name, rank);
    return 0;
}

int hdf5_choose_images(struct hdf5_file *file, const struct dataset_settings *settings,
                       char name[HDF5_NAME_BYTES], struct prong_error *err)
{
    if (settings->image_field) {
        if (snprintf(name, HDF5_NAME_BYTES, "%s", settings->image_field) < HDF5_NAME_BYTES)
            return 0;
        return fail_with(err, "dataset.image_field has more than %d bytes", HDF5_NAME_BYTES - 1);
    }
    struct image_search search = {.settings = settings};
    if (field_specs_read(&search.fields, settings->fields, err) < 0 ||
        hdf5_datasets_visit(file, note_images, &search, err) < 0)
        return -1;
    /* Beside a dataset with more axes, "x" is a grid of coordinates. */
    if (take_choice(&search.all, name) || take_choice(&search.untargeted, name) ||
        (search.well_named.rank == search.max_rank && take_choice(&search.well_named, name)) ||
        take_choice(&search.deep, name))
        return 0;
    char list[LIST_BYTES];
    hdf5_datasets_text(file, list, sizeof list);
    if (!search.all.count)
        return fail_with(err, "%s has no dataset with two or more axes for the samples; it has %s",
                         file->path, list);
    return fail_with(err, "%s has several datasets; set dataset.image_field to one of %s",
                     file->path, list);
}

struct label_search {
    const char *images;
    struct choice beside;
    char others[LIST_BYTES];
};

static int note_labels(void *context, const char *name, const struct hdf5_dataset *dataset,
                       struct prong_error *err)
{
    (void)err;
    static const char *const usual[] = {"label", "labels", "target", "targets", NULL};
    struct label_search *search = context;
    const char *images = search->images + strspn(search->images, "/");
    size_t group = (size_t)(basename(images) - images);
    bool is_y = strcasecmp(basename(images), "x") == 0 && strcasecmp(basename(name), "y") == 0;
    char shape[128];
    if (strcmp(images, name) == 0 || !(is_y || looks_like_target(name)))
        return 0;
    if ((is_y || has_name(name, usual)) && !dataset->refusal[0] && basename(name) == name + group &&
        strncmp(name, images, group) == 0)
        add_to_choice(&search->beside, name, dataset->rank);
    text_append(search->others, sizeof search->others, "%s'%s' %s", *search->others ? ", " : "",
                name, hdf5_dataset_text(dataset, shape, sizeof shape));
    return 0;
}

static bool names_no_target(const struct dataset_settings *settings)
{
    return !settings->label_field && !settings->masks && !settings->fields &&
           settings->labels != LABELS_NONE;
}

int hdf5_choose_labels(struct hdf5_file *file, const char *images,
                       const struct dataset_settings *settings, char name[HDF5_NAME_BYTES],
                       struct prong_error *err)
{
    struct label_search search = {.images = images};
    if (settings->label_field || settings->masks || settings->labels == LABELS_NONE)
        return 0;
    if (hdf5_datasets_visit(file, note_labels, &search, err) < 0)
        return -1;
    return take_choice(&search.beside, name);
}

static int warn_of_targets(struct hdf5_file *file, const char *images, struct scan_builder *builder,
                           struct prong_error *err)
{
    struct label_search search = {.images = images};
    if (hdf5_datasets_visit(file, note_labels, &search, err) < 0)
        return -1;
    if (!*search.others)
        return 0;
    text_replace_controls(search.others);
    return scan_warn(builder, err,
                     "%s also has %s, which the job does not read; name a target in "
                     "dataset.label_field, or set dataset.labels to none",
                     file->path, search.others);
}

/* Both are empty if there are none. */
struct fill_values {
    char names[64], values[64];
};

static int find_fill_values(struct hdf5_file *file, const struct hdf5_dataset *dataset,
                            struct fill_values *fill, struct prong_error *err)
{
    static const char *const keys[] = {"_FillValue", "missing_value"};
    char text[TEXT_OF_REAL_BYTES];
    *fill = (struct fill_values){0};
    double last = NAN;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        double value = NAN; /* which is also what a NaN stands for, so it needs no word */
        if (hdf5_number_attribute(file, dataset, keys[i], &value, err) < 0)
            return -1;
        if (!isfinite(value) || value == last)
            continue;
        text_append(fill->names, sizeof fill->names, "%s%s", *fill->names ? " and " : "", keys[i]);
        text_append(fill->values, sizeof fill->values, "%s%s", *fill->values ? ", " : "",
                    text_of_real(text, value));
        last = value;
    }
    return 0;
}

static int warn_of_fill_values(struct hdf5_file *file, const char *name,
                               const struct hdf5_dataset *dataset, struct scan_builder *builder,
                               struct prong_error *err)
{
    struct fill_values fill;
    if (find_fill_values(file, dataset, &fill, err) < 0)
        return -1;
    if (!*fill.names)
        return 0;
    return scan_warn(builder, err,
                     "%s: '%s' marks missing data with %s, which Prong gives as it is stored; to "
                     "replace it, start the recipe with `nan_to_num: {fill_values: [%s]}`",
                     file->path, name, fill.names, fill.values);
}

static int warn_of_packing(struct hdf5_file *file, const char *name,
                           const struct hdf5_dataset *dataset, struct scan_builder *builder,
                           struct prong_error *err)
{
    struct hdf5_packing packing;
    if (hdf5_packing_read(file, dataset, &packing, err) < 0)
        return -1;
    if (packing.scale == 1 && packing.offset == 0)
        return 0;
    /* normalize wants a positive deviation. 0 is added so that no mean is written as -0. */
    return scan_warn(builder, err,
                     "%s: '%s' has the scale_factor %.9g and the add_offset %.9g, but Prong gives "
                     "the stored numbers, as h5py does; for netCDF4's, use %s`normalize: {mean: "
                     "%.9g, std: %.9g}`",
                     file->path, name, packing.scale, packing.offset,
                     packing.scale < 0 ? "`gain: {factor: -1}` and then " : "",
                     -packing.offset / fabs(packing.scale) + 0.0, 1 / fabs(packing.scale));
}

static int warn_of_chunks(const struct hdf5_file *file, const char *name,
                          const struct hdf5_dataset *dataset, struct scan_builder *builder,
                          struct prong_error *err)
{
    uint64_t samples = dataset->chunk_size[0];
    char better[128] = "1";
    if (!dataset->filter_count || samples < MIN_SLOW_SAMPLES || dataset->size[0] < MIN_SLOW_SAMPLES)
        return 0;
    for (int axis = 1; axis < dataset->rank; axis++)
        text_append(better, sizeof better, "x%" PRIu64, dataset->size[axis]);
    return scan_warn(builder, err,
                     "%s: each filtered chunk of '%s' holds parts of %" PRIu64
                     " samples, so a shuffled epoch reads the data up to that many times; give a "
                     "chunk one sample, with `h5repack -l %s:CHUNK=%s`",
                     file->path, name, samples, name, better);
}

int hdf5_warn(struct hdf5_file *file, const char *images, bool is_stacked,
              const struct dataset_settings *settings, struct scan_builder *builder,
              struct prong_error *err)
{
    struct hdf5_dataset dataset;
    if (hdf5_dataset_open(file, images, &dataset, err) < 0 ||
        warn_of_fill_values(file, images, &dataset, builder, err) < 0 ||
        warn_of_packing(file, images, &dataset, builder, err) < 0 ||
        (is_stacked && warn_of_chunks(file, images, &dataset, builder, err) < 0))
        return -1;
    return names_no_target(settings) ? warn_of_targets(file, images, builder, err) : 0;
}

int hdf5_warn_of_target(struct hdf5_file *file, const char *name,
                        const struct hdf5_dataset *dataset, struct scan_builder *builder,
                        struct prong_error *err)
{
    struct fill_values fill;
    struct hdf5_packing packing;
    if (find_fill_values(file, dataset, &fill, err) < 0 ||
        hdf5_packing_read(file, dataset, &packing, err) < 0)
        return -1;
    if (*fill.names &&
        scan_warn(builder, err,
                  "%s: the target '%s' marks missing data with %s, which Prong gives as it is "
                  "stored; leave %s out of the loss",
                  file->path, name, fill.names, fill.values) < 0)
        return -1;
    if (packing.scale == 1 && packing.offset == 0)
        return 0;
    return scan_warn(builder, err,
                     "%s: the target '%s' has the scale_factor %.9g and the add_offset %.9g, but "
                     "Prong gives the stored numbers, as h5py does; apply them in the trainer, or "
                     "unpack the files with `ncpdq -U`",
                     file->path, name, packing.scale, packing.offset);
}
