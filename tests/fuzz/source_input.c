#include "tests/fuzz/source_input.h"

#include "io/dataset/sample_file.h"
#include "io/dataset/source/describe.h"
#include "io/dataset/source/summary.h"
#include "src/config/yaml_tree.h"

#include <fcntl.h>
#include <ftw.h>
#include <unistd.h>

static char folder[] = "files-XXXXXX";
static int home = -1;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

void enter_folder(void)
{
    if (home >= 0) {
        require(chdir(folder) == 0);
        return;
    }
    home = open(".", O_RDONLY | O_CLOEXEC);
    require(home >= 0 && mkdtemp(folder) && chdir(folder) == 0 && mkdir("d", 0700) == 0);
    atexit(remove_folder);
    for (const char *const *name = (const char *[]){"a.jpg", "b c.png", "d/e.jpg", "f", NULL};
         *name; name++)
        write_file(*name, "", 0);
}

void leave_folder(void)
{
    require(fchdir(home) == 0);
}

/* Some file systems flush a file that is emptied and written again. */
void write_file(const char *name, const void *bytes, size_t size)
{
    int fd = open(name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    require(fd >= 0 && write(fd, bytes, size) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
    close(fd);
}

static const struct node *fields_of(struct source_choices choices)
{
    static const char *const assignments[] = {NULL, "fields={a: text}", "fields={a: 3, b: [2, 3]}",
                                              "fields={a: m.0, b: {from: txt, type: text}}"};
    static struct node *trees[COUNT_OF(assignments)];
    struct node **tree = &trees[choices.fields];
    struct prong_error err;
    if (!assignments[choices.fields])
        return NULL;
    if (!*tree) {
        require((*tree = node_add(NULL, NULL, "the job", 0, &err)));
        (*tree)->kind = NODE_MAP;
        require(yaml_tree_set(*tree, assignments[choices.fields], &err) == 0);
    }
    return node_find(*tree, "fields");
}

struct dataset_settings settings_of(struct source_choices choices, const char *path)
{
    static const char *const label_fields[] = {NULL, "2", "label", LABEL_FIELD_FOLDER};
    static const char *const image_fields[] = {NULL, "1", "jpg", IMAGE_FIELD_ALL};
    return (struct dataset_settings){.path = path,
                                     .scans = "none",
                                     .fields = fields_of(choices),
                                     .labels = choices.labels,
                                     .label_field = label_fields[choices.label_field],
                                     .image_field = image_fields[choices.image_field]};
}

void check_catalog(const struct catalog *catalog)
{
    require(catalog->count > 0);
    for (int64_t id = 0; id < catalog->count; id++)
        require(strlen(catalog_name(catalog, id)) < catalog->size);
    for (int64_t label = 0; label < catalog->class_count; label++)
        require(strlen(catalog_class(catalog, label)) < catalog->size);
}

void check_dataset(const struct dataset_settings *settings)
{
    struct prong_error err = {0};
    struct buffer description = {0};
    struct dataset dataset = {0};
    struct dataset_reader reader = {.dataset = &dataset};
    if (dataset_describe(settings, &description, NULL, &err) < 0) {
        require_message(&err);
        buffer_free(&description);
        return;
    }
    require(dataset_open(&dataset, settings, &description, &err) == 0);
    const struct catalog *catalog = &dataset.catalog;
    check_catalog(catalog);
    dataset_log_summary(&dataset, NULL);
    for (int64_t id = 0; id < catalog->count; id++) {
        require(*catalog_name(catalog, id));
        require(!catalog->class_count || catalog->labels[id] < catalog->class_count);
        require(!dataset.containers || sample_file_read(&reader, id, &err) == 0 ||
                error_is_bad_image(&err));
    }
    dataset_reader_free(&reader);
    dataset_close(&dataset);
}
