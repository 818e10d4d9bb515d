#include "io/dataset/source/describe.h"

#include "io/dataset/source/array_scan.h"
#include "io/dataset/source/class_folders.h"
#include "io/dataset/source/class_list.h"
#include "io/dataset/source/formats.h"
#include "io/dataset/source/label_file.h"
#include "io/dataset/source/list_file.h"
#include "io/dataset/source/missing_shards.h"
#include "io/dataset/source/pack_fields.h"
#include "io/dataset/source/pack_labels.h"
#include "io/dataset/source/parquet_files.h"
#include "io/dataset/source/pixel_files.h"
#include "io/dataset/source/refusals.h"
#include "io/dataset/source/saved_scan.h"
#include "io/dataset/source/tar_files.h"
#include "io/dataset/source/zip_files.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/numbers.h"
#include "src/base/text.h"

#include <stdlib.h>
#include <string.h>

struct describer {
    struct dataset_settings settings; /* as they apply to this path */
    struct buffer *description;
    const struct logger *log;
    struct file_set files;
    struct scan_builder builder;
    struct saved_scan saved;
    bool has_plain_files; /* no list or archive has used the keys that name parts of a sample */
};

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

/* The first key that is set but does not apply to the format, or NULL. It clears that key. */
static const char *take_unused_key(struct dataset_settings *settings, enum dataset_format format)
{
    bool is_list = format == FORMAT_LIST;
    bool has_root = is_list || format == FORMAT_PARQUET || format == FORMAT_ZIP;
    bool has_parts = has_root || format == FORMAT_TAR;
    const char *key = NULL;
    has_parts |= format_is_array(format);
    if (!is_list && settings->separator) {
        key = "separator";
        settings->separator = SEPARATOR_AUTO;
    } else if (!is_list && settings->has_header) {
        key = "header";
        settings->has_header = false;
    } else if (!has_root && settings->root) {
        key = "root";
        settings->root = NULL;
    } else if (!is_list && settings->suffix) {
        key = "suffix";
        settings->suffix = NULL;
    } else if (!has_parts && settings->image_field) {
        key = "image_field";
        settings->image_field = NULL;
    } else if (!has_parts && settings->fields && settings->fields->first) {
        key = "fields";
        settings->fields = NULL;
    } else if (format == FORMAT_FOLDERS && settings->label_field &&
               !is_file(settings->label_field)) {
        key = "label_field";
        settings->label_field = NULL;
    }
    return key;
}

/* A key that does not apply is an error: if it were ignored, the user would think that it had an
 * effect. Among several paths, it may be meant for another. */
static int check_keys(struct describer *describer, enum dataset_format format,
                      struct prong_error *err)
{
    struct dataset_settings *settings = &describer->settings;
    for (const char *key; (key = take_unused_key(settings, format));) {
        error_set(err, PRONG_ERROR_OTHER,
                  "%s has the format %s, to which dataset.%s does not apply%s", settings->path,
                  dataset_format_names[format], key,
                  strcmp(key, "label_field") == 0 ? " unless it names a file of labels" : "");
        if (!settings->is_joined) {
            text_append(err->text, sizeof err->text, "; remove it%s",
                        strcmp(key, "fields") == 0 ? ", or name a list or shards" : "");
            return -1;
        }
        log_warning(describer->log, "%s", err->text);
    }
    return 0;
}

static bool load_saved(struct describer *describer, const struct dataset_settings *settings,
                       const char *folder, const struct names *files, int folders_up)
{
    saved_scan_locate(&describer->saved, settings, folder, files);
    if (!saved_scan_load(&describer->saved, describer->description))
        return false;
    ((struct scan_header *)describer->description->data)->folders_up = folders_up;
    log_info(describer->log, "using the saved scan %s", describer->saved.path);
    return true;
}

static int finish_scan(struct describer *describer, struct prong_error *err)
{
    struct buffer *block = describer->description;
    struct scan scan;
    if (scan_finish(&describer->builder, block, err) < 0 ||
        scan_open(&scan, block->data, block->size, err) < 0 ||
        (scan.header->kind != SCAN_FILES &&
         containers_check_scan(describer->files.folder, &scan, err) < 0))
        return -1;
    struct prong_error cause;
    if (saved_scan_save(&describer->saved, block, &cause) < 0)
        log_warning(describer->log,
                    "the scan is not saved: %s; set dataset.scans to another folder, or "
                    "to none",
                    cause.text);
    return 0;
}

static bool is_scan_of_arrays(const struct describer *describer)
{
    struct scan scan;
    struct prong_error ignored;
    const struct buffer *block = describer->description;
    return scan_open(&scan, block->data, block->size, &ignored) == 0 &&
           array_scan_applies(&scan, &describer->settings);
}

/* A text file of labels goes by the samples, which are known only afterwards. */
static int finish_arrays(const struct describer *describer, struct prong_error *err)
{
    struct dataset_settings own = describer->settings;
    const char *field = own.label_field;
    bool has_lines = describer->has_plain_files && field && is_file(field) &&
                     !name_is_sample(field) && own.labels != LABELS_NONE;
    if (has_lines || !describer->has_plain_files) {
        own.label_field = NULL;
        own.labels = has_lines || field ? LABELS_NONE : own.labels;
    }
    if (!describer->has_plain_files) {
        own.image_field = NULL;
        own.fields = NULL;
    }
    if (array_scan_apply(&own, describer->description, err) < 0)
        return -1;
    return has_lines
               ? label_file_apply(&describer->settings, describer->description, describer->log, err)
               : 0;
}

static int describe_array_files(struct describer *describer, struct prong_error *err)
{
    bool is_npy = name_ends_with(names_at(&describer->files.names, 0), ".npy");
    describer->has_plain_files = true;
    if (check_keys(describer, is_npy ? FORMAT_NPY : FORMAT_HDF5, err) < 0 ||
        array_files_scan(&describer->files, &describer->builder, err) < 0)
        return -1;
    return scan_finish(&describer->builder, describer->description, err);
}

static int describe_files(struct describer *describer, enum dataset_format format,
                          struct prong_error *err)
{
    const struct dataset_settings *settings = &describer->settings;
    const struct file_set *files = &describer->files;
    struct scan_builder *builder = &describer->builder;
    if (format == settings->format && array_files_match(files, settings))
        return describe_array_files(describer, err);
    if (format_of_files(files, &format, err) < 0 || check_keys(describer, format, err) < 0)
        return -1;
    if (format != FORMAT_LIST)
        missing_shards_warn(settings->path, files, describer->log);
    if (format_is_archive(format) &&
        load_saved(describer, settings, files->folder, &files->names, files->folders_up))
        return 0;
    int result;
    if (format == FORMAT_TAR)
        result = tar_files_scan(files, settings, builder, err);
    else if (format == FORMAT_PARQUET)
        result = parquet_files_scan(files, settings, builder, err);
    else if (format == FORMAT_ZIP)
        result = zip_files_scan(files, settings, builder, err);
    else if (format == FORMAT_IDX)
        result = idx_scan(files, settings, builder, err);
    else if (format == FORMAT_CIFAR10 || format == FORMAT_CIFAR100)
        result = cifar_scan(files, format, settings, builder, err);
    else if (format == FORMAT_LIST && path_exists(settings->path))
        result = list_file_scan(settings, builder, err);
    else if (format == FORMAT_LIST)
        result = fail_with(
            err,
            "a pattern names tar shards, Parquet, zip, CIFAR or IDX files, and %s is none of "
            "those; name one list, or a folder",
            names_at(&files->names, 0));
    else
        result = fail_with(err, "%s is not a folder; check dataset.format", settings->path);
    return result < 0 ? -1 : finish_scan(describer, err);
}

/* The folders are no classes where a file labels the images, or where they have targets. */
static struct dataset_settings settings_for_folders(const struct dataset_settings *settings)
{
    struct dataset_settings own = *settings;
    bool has_targets =
        settings->annotations ||
        (settings->masks && folder_lies_within(settings->masks, settings->path)) ||
        (settings->label_field && folder_lies_within(settings->label_field, settings->path));
    if ((settings->label_field && is_file(settings->label_field)) ||
        (has_targets && settings->labels == LABELS_AUTO))
        own.labels = LABELS_NONE;
    if (own.format == FORMAT_AUTO && own.axes && own.depth != DEPTH_FULL)
        own.format = FORMAT_NPY;
    own.label_field = NULL;
    return own;
}

static int finish_folder(struct describer *describer, struct prong_error *err)
{
    const struct dataset_settings *settings = &describer->settings;
    describer->has_plain_files = true;
    if (!describer->description->size && finish_scan(describer, err) < 0)
        return -1;
    if (is_scan_of_arrays(describer))
        return check_keys(describer, FORMAT_NPY, err);
    if (check_keys(describer, FORMAT_FOLDERS, err) < 0)
        return -1;
    return settings->label_field && settings->labels != LABELS_NONE
               ? label_file_apply(settings, describer->description, describer->log, err)
               : 0;
}

/* For a folder with no images or archives. */
static int describe_array_folder(struct describer *describer, struct prong_error *err)
{
    struct dataset_settings settings = settings_for_folders(&describer->settings);
    settings.format = FORMAT_NPY;
    settings.label_field = describer->settings.label_field;
    if (class_folders_scan_dataset(&settings, &describer->builder, err) < 0)
        return -1;
    return scan_sample_count(&describer->builder) ? finish_folder(describer, err)
                                                  : refuse_folder(settings.path, err);
}

/* Images come first, since an archive often lies beside what was unpacked from it. */
static int describe_archives(struct describer *describer, struct prong_error *err)
{
    static const enum dataset_format formats[] = {FORMAT_TAR, FORMAT_PARQUET, FORMAT_ZIP};
    const struct dataset_settings *settings = &describer->settings;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (settings->format != FORMAT_AUTO && settings->format != formats[i])
            continue;
        if (format_find_archives(settings->path, formats[i], &describer->files, err) < 0)
            return -1;
        if (names_count(&describer->files.names))
            return describe_files(describer, formats[i], err);
    }
    return format_is_archive(settings->format) ? refuse_folder(settings->path, err)
                                               : describe_array_folder(describer, err);
}

static int describe_folder(struct describer *describer, struct prong_error *err)
{
    const struct dataset_settings settings = settings_for_folders(&describer->settings);
    const char *path = settings.path;
    struct scan_builder *builder = &describer->builder;
    enum dataset_format format = settings.format;
    if (format_is_archive(format))
        return describe_archives(describer, err);
    if (format != FORMAT_AUTO && format != FORMAT_FOLDERS && !format_is_array(format))
        return fail_with(err, "%s is a folder; name the files in it, or check dataset.format",
                         path);
    if (load_saved(describer, &settings, path, NULL, 0))
        return finish_folder(describer, err);
    int has_folders = class_folders_scan_dataset(&settings, builder, err);
    if (has_folders < 0)
        return -1;
    if (!scan_sample_count(builder) && format == FORMAT_NPY &&
        describer->settings.format == FORMAT_AUTO)
        return fail_with(err,
                         "%s has no .npy or HDF5 files, so dataset.axes does not apply; remove it, "
                         "or set dataset.depth: full for TIFF files",
                         path);
    if (!scan_sample_count(builder)) {
        scan_builder_free(builder);
        return describe_archives(describer, err);
    }
    if (!has_folders && format == FORMAT_AUTO &&
        format_find_archives(path, FORMAT_TAR, &describer->files, err) < 0)
        return -1;
    if (names_count(&describer->files.names))
        return fail_with(err, "%s holds both images and tars; set dataset.format to folders or tar",
                         path);
    return finish_folder(describer, err);
}

static int describe_source(struct describer *describer, struct prong_error *err)
{
    const struct dataset_settings *settings = &describer->settings;
    const char *path = settings->path;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && !strpbrk(path, "{*?["))
        return fail_errno(err, "open the dataset", path);
    if (!exists || !S_ISDIR(status.st_mode))
        return pattern_find(path, &describer->files, err) < 0
                   ? -1
                   : describe_files(describer, settings->format, err);
    if (folder_contains(path, PACK_INDEX) || folder_contains(path, PACK_UNFINISHED) ||
        folder_contains(path, "part-00000.prong"))
        return dataset_describe_pack(path, describer->description, err);
    if (settings->scans && strcasecmp(settings->scans, "none") != 0 &&
        class_folders_check_outside(path, settings->scans, err) < 0)
        return fail_in(err, "dataset.scans");
    return describe_folder(describer, err);
}

static int finish_description(const struct describer *describer, const struct name_set *classes,
                              struct prong_error *err)
{
    const struct dataset_settings *settings = &describer->settings;
    struct buffer *block = describer->description;
    struct scan scan;
    if ((is_scan_of_arrays(describer) && finish_arrays(describer, err) < 0) ||
        scan_open(&scan, block->data, block->size, err) < 0 ||
        array_keys_check(settings, &scan.catalog, NULL, err) < 0)
        return -1;
    const char *end = scan.warnings + scan.header->section_bytes[SCAN_WARNINGS];
    for (const char *line = scan.warnings; line < end; line += strlen(line) + 1)
        log_warning(describer->log, "%s", line);
    parquet_warn_of_orientation(&scan, settings, describer->log);
    struct label_origin origin = label_origin_checked(&scan.header->labels);
    if (settings->label_is_first_word && settings->label_field && *origin.description)
        label_origin_set(&((struct scan_header *)block->data)->labels, origin.field,
                         "the first word of %s", origin.description);
    size_t start = (size_t)(scan.catalog.bytes - block->data);
    if (settings->classes && class_list_apply(classes, settings->labels, block, start, err) < 0)
        return -1;
    return 0;
}

static int finish_pack(const struct describer *describer, const struct name_set *classes,
                       struct prong_error *err)
{
    struct buffer *block = describer->description;
    struct pack_index index;
    const struct dataset_settings *settings = &describer->settings;
    if (pack_index_view(&index, block->data, block->size, err) < 0 ||
        array_keys_check(settings, &index.catalog, &index, err) < 0 ||
        pack_labels_check(settings, &index, describer->log, err) < 0)
        return -1;
    if (!settings->classes)
        return 0;
    size_t start = (size_t)(index.catalog.bytes - block->data);
    int changed = class_list_apply(classes, settings->labels, block, start, err);
    /* A cache must not take the copy of a pack with other labels for this one. */
    if (changed > 0)
        ((struct pack_header *)block->data)->source_stamp =
            hash_extend(index.source_stamp, block->data + start, block->size - start);
    return MIN(changed, 0);
}

int dataset_describe(const struct dataset_settings *settings, struct buffer *description,
                     const struct logger *log, struct prong_error *err)
{
    struct describer describer = {.settings = *settings, .description = description, .log = log};
    const char *field = settings->label_field;
    char source[PATH_MAX];
    if (field && name_ends_with(field, LABEL_FIRST_WORD)) {
        snprintf(source, sizeof source, "%.*s", (int)(strlen(field) - strlen(LABEL_FIRST_WORD)),
                 field);
        describer.settings.label_field = source;
        describer.settings.label_is_first_word = true;
    }
    struct name_set classes = {0};
    int result = settings->classes ? class_list_read(&classes, settings->classes, err) : 0;
    if (result == 0)
        result = describe_source(&describer, err);
    if (result == 0)
        result = dataset_is_pack(description->data) ? finish_pack(&describer, &classes, err)
                                                    : finish_description(&describer, &classes, err);
    if (result == 0 && settings->fields && dataset_is_pack(description->data))
        result = pack_fields_pick(settings, description, err);
    name_set_free(&classes);
    names_free(&describer.files.names);
    scan_builder_free(&describer.builder);
    return result;
}
