#include "io/dataset/source/parquet_files.h"

#include "io/dataset/source/parquet_images.h"
#include "io/dataset/source/parquet_rows.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/numbers.h"
#include "src/base/parallel.h"

#include <stdlib.h>

enum { FILES_AT_A_TIME = 32 };

struct scanner {
    const struct file_set *files;
    const struct dataset_settings *settings;
    struct parquet_rows rows;
    /* Of the first file, which the others must match. */
    char image_name[256], label_name[256];
    uint64_t classes_hash;
    size_t first; /* the index in `files` of shard[0] */
    struct parquet_shard shard[FILES_AT_A_TIME];
};

static int open_shard(void *context, size_t index, struct prong_error *err)
{
    struct scanner *scanner = context;
    struct parquet_shard *shard = &scanner->shard[index];
    char path[PATH_MAX];
    shard->number = (uint32_t)(scanner->first + index);
    shard->name = names_at(&scanner->files->names, shard->number);
    if (file_set_path(scanner->files, shard->number, path, err) < 0)
        return -1;
    if (parquet_file_open(&shard->file, path, err) < 0 ||
        parquet_layout_find(&shard->layout, &shard->file, scanner->settings, &scanner->rows.specs,
                            err) < 0 ||
        (shard->layout.bytes &&
         parquet_images_locate(&shard->file, shard->layout.bytes, &shard->images, err) < 0))
        return fail_in(err, "%s", path);
    return 0;
}

/* Hashes the names of the classes, and adds them to `catalog` unless that is NULL. */
static int read_classes(struct json_view names, struct catalog_builder *catalog, uint64_t *hash,
                        struct prong_error *err)
{
    struct buffer text = {0};
    int result = 0;
    *hash = 0;
    for (struct json_view name = {0}; result == 0 && json_view_next(names, NULL, &name);) {
        result = json_view_text(name, &text, err);
        if (result == 0)
            *hash = hash_extend(*hash, text.data, text.size + 1);
        if (result == 0 && catalog)
            result = catalog_add_class(catalog, (const char *)text.data, err);
    }
    buffer_free(&text);
    return result;
}

/* For a dataset with no labels. */
static int warn_of_class_lists(const struct scanner *scanner, const struct parquet_shard *shard,
                               struct prong_error *err)
{
    if (scanner->settings->labels == LABELS_NONE || scanner->rows.specs.count)
        return 0;
    for (size_t i = 0; i < shard->file.column_count; i++) {
        const struct parquet_column *column = parquet_column_at(&shard->file, i);
        if (!parquet_layout_list_classes(&shard->layout, column).kind)
            continue;
        scanner->rows.builder->header.labels.has_warning = true;
        return scan_warn(
            scanner->rows.builder, err,
            "the column '%s' of %s holds several classes for each image, so all labels "
            "are -1; name it in dataset.fields to get a 0 or a 1 for each class, or "
            "set dataset.labels to none",
            column->name, scanner->settings->path);
    }
    return 0;
}

static int follow_first_file(struct scanner *scanner, const struct parquet_shard *shard,
                             struct prong_error *err)
{
    const struct parquet_layout *layout = &shard->layout;
    struct scan_builder *builder = scanner->rows.builder;
    struct label_origin *origin = &builder->header.labels;
    memcpy(scanner->image_name, layout->image_name, sizeof scanner->image_name);
    if (layout->is_from_datasets)
        builder->header.flags |= SCAN_FROM_DATASETS;
    if (!layout->label)
        return warn_of_class_lists(scanner, shard, err);
    memcpy(scanner->label_name, layout->label->name, sizeof scanner->label_name);
    if (layout->label_is_folder)
        label_origin_set(origin, LABEL_FIELD_FOLDER, "the folders in column '%.150s'",
                         scanner->label_name);
    else
        label_origin_set(origin, scanner->label_name, "column '%.150s'", scanner->label_name);
    bool takes_names = scanner->settings->labels != LABELS_NUMBERS;
    if (read_classes(layout->class_names, takes_names ? &builder->catalog : NULL,
                     &scanner->classes_hash, err) < 0)
        return -1;
    scanner->rows.class_count = (int64_t)(builder->catalog.class_offsets.size / sizeof(uint64_t));
    if (scanner->rows.class_count)
        origin->kind = LABELS_NUMBERS;
    return 0;
}

static int check_like_first(const struct scanner *scanner, const struct parquet_layout *layout,
                            struct prong_error *err)
{
    const char *first = names_at(&scanner->files->names, 0);
    uint64_t hash;
    if (strcmp(layout->image_name, scanner->image_name) != 0 ||
        strcmp(layout->label ? layout->label->name : "", scanner->label_name) != 0)
        return fail_with(err,
                         "its columns are not those of %s; name the files of one dataset, or set "
                         "dataset.image_field and dataset.label_field",
                         first);
    if (read_classes(layout->class_names, NULL, &hash, err) < 0)
        return -1;
    if (hash != scanner->classes_hash && scanner->settings->labels != LABELS_NUMBERS)
        return fail_with(err,
                         "its classes are not those of %s; name the files of one dataset, or set "
                         "dataset.labels to numbers to keep the stored numbers",
                         first);
    return 0;
}

/* The first file with any rows decides whether the images lie in the files or beside them. */
static void choose_kind(const struct scanner *scanner, const struct parquet_shard *shard)
{
    struct scan_header *header = &scanner->rows.builder->header;
    const struct parquet_image *images = (const struct parquet_image *)shard->images.data;
    header->kind = shard->layout.path ? SCAN_FILES : SCAN_MEMBERS;
    for (size_t row = 0; row < shard->images.size / sizeof *images; row++)
        if (images[row].location.size)
            header->kind = SCAN_MEMBERS;
    header->folders_up = header->kind == SCAN_FILES && scanner->settings->root
                             ? SCAN_FROM_ROOT
                             : scanner->files->folders_up;
}

static int add_shard(struct scanner *scanner, struct parquet_shard *shard, struct prong_error *err)
{
    struct scan_builder *builder = scanner->rows.builder;
    if (scan_sample_count(builder) == 0)
        choose_kind(scanner, shard);
    if ((shard->number == 0 ? follow_first_file(scanner, shard, err)
                            : check_like_first(scanner, &shard->layout, err)) < 0 ||
        parquet_rows_add(&scanner->rows, shard, err) < 0)
        return fail_in(err, "%s/%s", scanner->files->folder, shard->name);
    return scan_add_input(builder, shard->name, shard->file.archive.input, err);
}

static int scan_files(struct scanner *scanner, size_t count, struct prong_error *err)
{
    int result = parallel_for(count, open_shard, scanner, err);
    for (struct parquet_shard *shard = scanner->shard; shard < scanner->shard + count; shard++) {
        if (result == 0)
            result = add_shard(scanner, shard, err);
        parquet_file_close(&shard->file);
        buffer_free(&shard->images);
    }
    return result;
}

/* Whether a shuffled epoch would unpack over twice as many images as it uses. */
static bool needs_pack(const struct scan_builder *builder)
{
    const struct buffer *section = &builder->section[SCAN_CODINGS];
    const struct coding *codings = (const struct coding *)section->data;
    uint64_t unpacked = 0;
    for (size_t id = 0; id < section->size / sizeof *codings; id++)
        unpacked += codings[id].rows;
    return unpacked > 2 * scan_sample_count(builder);
}

static int check_first_path(const struct scanner *scanner, struct prong_error *err)
{
    const struct catalog_builder *catalog = &scanner->rows.builder->catalog;
    const char *name = (const char *)catalog->text.data + *(uint64_t *)catalog->name_offsets.data;
    const char *root = scanner->settings->root ? scanner->settings->root : scanner->files->folder;
    char path[PATH_MAX];
    if (path_format(path, err, "%s%s%s", *name == '/' ? "" : root, *name == '/' ? "" : "/", name) <
        0)
        return -1;
    return path_exists(path) ? 0
                             : fail_with(err,
                                         "%s holds only the paths of its images, and the first, "
                                         "%s, is not there; set dataset.root to their folder",
                                         scanner->settings->path, path);
}

static int finish_scan(struct scanner *scanner, struct prong_error *err)
{
    const struct dataset_settings *settings = scanner->settings;
    struct scan_builder *builder = scanner->rows.builder;
    if (scan_sample_count(builder) == 0)
        return fail_with(err, "%s has no rows; check dataset.path", settings->path);
    if (builder->header.kind == SCAN_FILES) {
        /* No sample lies in them, so this is a list like any other. */
        builder->section[SCAN_INPUTS].size = builder->section[SCAN_NAMES].size = 0;
        if (check_first_path(scanner, err) < 0)
            return -1;
    } else if (settings->root && !settings->is_joined) {
        return fail_with(err, "%s holds its images, so dataset.root does not apply; remove it",
                         settings->path);
    }
    if (needs_pack(builder))
        builder->header.flags |= SCAN_NEEDS_PACK;
    return scanner->rows.class_count ? 0 : labeler_finish(&scanner->rows.labeler, builder, err);
}

int parquet_files_scan(const struct file_set *files, const struct dataset_settings *settings,
                       struct scan_builder *builder, struct prong_error *err)
{
    struct scanner *scanner = calloc(1, sizeof *scanner);
    if (!scanner)
        return fail_memory(err);
    struct parquet_rows *rows = &scanner->rows;
    scanner->files = files;
    scanner->settings = settings;
    rows->builder = builder;
    rows->has_root = settings->root != NULL;
    rows->labeler = labeler_of(settings);
    size_t count = names_count(&files->names);
    int result = field_specs_read(&rows->specs, settings->fields, err) < 0
                     ? -1
                     : field_specs_declare(&rows->specs, &builder->catalog.fields, err);
    for (; result == 0 && scanner->first < count; scanner->first += FILES_AT_A_TIME)
        result = scan_files(scanner, MIN(count - scanner->first, FILES_AT_A_TIME), err);
    if (result == 0)
        result = finish_scan(scanner, err);
    labeler_free(&rows->labeler);
    free(scanner);
    return result;
}

void parquet_warn_of_orientation(const struct scan *scan, const struct dataset_settings *settings,
                                 const struct logger *log)
{
    if (scan->header->flags & SCAN_FROM_DATASETS && !settings->has_exif_orientation)
        log_warning(log,
                    "Hugging Face's datasets turns the images of %s upright by their EXIF "
                    "orientation, and this job does not; set dataset.exif_orientation to true for "
                    "the same pixels, or to false to keep them as stored",
                    settings->path);
}
