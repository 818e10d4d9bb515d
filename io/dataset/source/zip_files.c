#include "io/dataset/source/zip_files.h"

#include "io/dataset/source/labeler.h"
#include "io/dataset/source/zip_members.h"
#include "io/dataset/source/zip_warnings.h"
#include "io/decode/decoder.h"
#include "src/base/stop.h"

enum label_source { FROM_NOWHERE, FROM_CLASSES, FROM_OWN_FOLDER, FROM_MEMBERS };

struct scanner {
    const struct file_set *files;
    const struct dataset_settings *settings;
    struct scan_builder *builder;
    struct zip_tree tree;
    enum label_source source;
    struct labeler labeler;
    struct field_specs specs;
    struct field_rows rows;
    struct zip_members members;
};

static bool has_class_members(const struct zip_tree *tree)
{
    const struct names *names = &tree->parts->directory.names;
    for (size_t i = 0; i < names_count(names); i++)
        if (name_ends_with(names_at(names, i), ".cls") && zip_tree_within(tree, names_at(names, i)))
            return true;
    return false;
}

static int choose_labels(struct scanner *scanner, struct prong_error *err)
{
    const struct dataset_settings *settings = scanner->settings;
    const struct names *classes = &scanner->tree.classes.names;
    const char *field = settings->label_field, *top = scanner->tree.top;
    struct label_origin *origin = &scanner->builder->header.labels;
    /* As on disk, the folders are no classes where the images have annotations. */
    if (settings->labels == LABELS_NONE ||
        (settings->annotations && settings->labels == LABELS_AUTO && !field))
        return 0;
    if (field && strcmp(field, LABEL_FIELD_FOLDER) == 0) {
        scanner->source = FROM_OWN_FOLDER;
        label_origin_set(origin, field, "each image's folder");
    } else if (field || (!names_count(classes) && has_class_members(&scanner->tree))) {
        scanner->source = FROM_MEMBERS;
    } else if (names_count(classes)) {
        scanner->source = FROM_CLASSES;
        label_origin_set(origin, NULL, "the class folders%s%.150s", *top ? " in " : "", top);
        origin->kind = settings->labels == LABELS_NUMBERS ? LABELS_NUMBERS : LABELS_NAMES;
        for (size_t i = 0; origin->kind == LABELS_NAMES && i < names_count(classes); i++)
            if (catalog_add_class(&scanner->builder->catalog, names_at(classes, i), err) < 0)
                return -1;
    }
    return 0;
}

/* A dataset may come as an archive for each class, so an image in no folder takes its name. */
static const char *own_folder(char *folder, const char *archive, const char *name)
{
    if (label_of_folder(folder, name))
        return folder;
    archive = strrchr(archive, '/') ? strrchr(archive, '/') + 1 : archive;
    size_t length = strlen(archive) - (name_ends_with(archive, ".zip") ? strlen(".zip") : 0);
    snprintf(folder, PATH_MAX, "%.*s", (int)length, archive);
    return folder;
}

/* `text` holds the label of a member, and has room for PATH_MAX bytes. */
static int number_label(struct scanner *scanner, const char *archive, const char *name, char *text,
                        int64_t *label, struct prong_error *err)
{
    *label = NO_LABEL;
    if (scanner->source == FROM_NOWHERE)
        return 0;
    if (scanner->source != FROM_CLASSES)
        return labeler_read(
            &scanner->labeler,
            scanner->source == FROM_MEMBERS ? text : own_folder(text, archive, name), label, err);
    *label = zip_tree_class_of(&scanner->tree, name);
    const char *class = names_at(&scanner->tree.classes.names, (size_t)*label);
    if (scanner->settings->labels == LABELS_NUMBERS && !label_parse_number(class, label))
        return fail_with(err, "the name of the folder %s is not a number; remove dataset.labels",
                         class);
    return 0;
}

static int add_image(struct scanner *scanner, size_t file, size_t member, struct prong_error *err)
{
    const struct zip_directory *zip = &scanner->tree.parts[file].directory;
    const char *archive = names_at(&scanner->files->names, file),
               *name = names_at(&zip->names, member);
    struct sample_location location;
    struct coding coding;
    char text[PATH_MAX];
    int64_t label;
    if (scanner->source == FROM_CLASSES && !strchr(name + strlen(scanner->tree.top), '/'))
        return 0;
    if ((scanner->source == FROM_MEMBERS &&
         zip_members_label(&scanner->members, member, text, err) < 0) ||
        (scanner->specs.count &&
         zip_members_fields(&scanner->members, member, &scanner->rows, err) < 0))
        return -1;
    if (zip_member_locate(zip, member, IMAGE_MAX_BYTES, &location, &coding, err) < 0 ||
        number_label(scanner, archive, name, text, &label, err) < 0)
        return fail_in(err, "%s/%s#%s", scanner->files->folder, archive, name);
    location.file = (uint32_t)file;
    return scan_add_part(scanner->builder, archive, name, location, label, err) < 0
               ? -1
               : scan_set_coding(scanner->builder, &coding, err);
}

static int add_archive(struct scanner *scanner, size_t file, struct prong_error *err)
{
    struct zip_part *part = &scanner->tree.parts[file];
    struct scan_builder *builder = scanner->builder;
    char path[PATH_MAX];
    if (file_set_path(scanner->files, file, path, err) < 0 ||
        scan_add_input(builder, names_at(&scanner->files->names, file),
                       part->directory.archive.input, err) < 0)
        return -1;
    int result = scanner->source == FROM_MEMBERS || scanner->specs.count
                     ? zip_members_open(&scanner->members, &part->directory, path,
                                        scanner->settings, &builder->header.labels, err)
                     : 0;
    for (size_t image = 0; result == 0 && image < zip_image_count(part); image++)
        result =
            stop_check(err) < 0 ? -1 : add_image(scanner, file, zip_image_member(part, image), err);
    zip_members_free(&scanner->members);
    zip_directory_close(&part->directory);
    return result;
}

static int scan(struct scanner *scanner, struct prong_error *err)
{
    const struct dataset_settings *settings = scanner->settings;
    struct scan_builder *builder = scanner->builder;
    scanner->rows =
        (struct field_rows){.specs = &scanner->specs, .builder = &builder->catalog.fields};
    if (field_specs_read(&scanner->specs, settings->fields, err) < 0 ||
        field_specs_declare(&scanner->specs, &builder->catalog.fields, err) < 0 ||
        zip_tree_read(&scanner->tree, scanner->files, settings, err) < 0 ||
        choose_labels(scanner, err) < 0 ||
        zip_warn(&scanner->tree, settings, scanner->source == FROM_CLASSES, builder, err) < 0)
        return -1;
    for (size_t file = 0; file < scanner->tree.count; file++)
        if (add_archive(scanner, file, err) < 0)
            return -1;
    if (field_rows_check_seen(&scanner->rows, settings->path, "member or JSON key", err) < 0)
        return -1;
    return scanner->source == FROM_CLASSES ? 0 : labeler_finish(&scanner->labeler, builder, err);
}

int zip_files_scan(const struct file_set *files, const struct dataset_settings *settings,
                   struct scan_builder *builder, struct prong_error *err)
{
    struct scanner scanner = {
        .files = files, .settings = settings, .builder = builder, .labeler = labeler_of(settings)};
    builder->header.kind = SCAN_MEMBERS;
    builder->header.folders_up = files->folders_up;
    int result = scan(&scanner, err);
    field_rows_free(&scanner.rows);
    labeler_free(&scanner.labeler);
    zip_tree_free(&scanner.tree);
    return result;
}
