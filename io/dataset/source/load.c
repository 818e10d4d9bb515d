#include "io/dataset/source/load.h"

#include "io/dataset/source/containment.h"
#include "io/dataset/source/describe.h"
#include "io/dataset/source/selection.h"
#include "io/dataset/source/summary.h"
#include "io/dataset/source/target_scan.h"
#include "io/dataset/view.h"
#include "src/base/files.h"

struct loader {
    const struct load_peers *peers;
    const struct logger *log;
    bool is_root;
    struct buffer description;
    void *mapped;
};

int dataset_path_count(const struct dataset_settings *settings)
{
    return settings->paths && settings->paths->kind == NODE_LIST ? node_count(settings->paths) : 1;
}

static const char *path_at(const struct dataset_settings *settings, int index)
{
    if (index == 0)
        return settings->path;
    const struct node *item = settings->paths->first;
    while (index--)
        item = item->next;
    return item->text;
}

bool dataset_has_selection(const struct dataset_settings *settings)
{
    return dataset_path_count(settings) > 1 || settings->select || settings->split ||
           settings->limit || settings->steps_ahead;
}

int dataset_check_outside(const struct dataset_settings *settings, const char *folder,
                          struct prong_error *err)
{
    for (int i = 0, count = dataset_path_count(settings); i < count; i++)
        if (class_folders_check_outside(path_at(settings, i), folder, err) < 0)
            return -1;
    return 0;
}

static int agree_on(const struct loader *loader, int result, struct prong_error *err)
{
    return loader->peers ? loader->peers->agree(loader->peers->context, result, err) : result;
}

/* `result` is the root's, of making the description. */
static int share_description(struct loader *loader, int result, struct prong_error *err)
{
    loader->mapped = NULL;
    if (agree_on(loader, result, err) < 0)
        return -1;
    return loader->peers ? loader->peers->share(loader->peers->context, &loader->description,
                                                &loader->mapped, err)
                         : 0;
}

static int end_step(struct loader *loader, int result, struct prong_error *err)
{
    buffer_free(&loader->description);
    loader->description = (struct buffer){0};
    return agree_on(loader, result, err);
}

typedef int describer(const struct dataset_settings *settings, struct buffer *description,
                      const struct logger *log, struct prong_error *err);

static int load_stored(struct loader *loader, struct dataset *dataset,
                       const struct dataset_settings *settings, describer *describe,
                       struct prong_error *err)
{
    struct buffer *description = &loader->description;
    int result = loader->is_root ? describe(settings, description, loader->log, err) : 0;
    if (share_description(loader, result, err) < 0)
        return -1;
    result = loader->mapped
                 ? dataset_open_mapped(dataset, settings, loader->mapped, description->size, err)
                 : dataset_open(dataset, settings, description, err);
    return end_step(loader, result, err);
}

static int finish_view(struct loader *loader, struct dataset *view, int result,
                       struct prong_error *err)
{
    if (share_description(loader, result, err) < 0)
        return -1;
    return end_step(loader, view_open(view, &loader->description, loader->mapped, err), err);
}

static int describe_targets(const struct dataset *view, struct buffer *description,
                            const struct logger *log, struct prong_error *err)
{
    struct buffer ids = {0};
    struct catalog_builder catalog = {0};
    int result = target_scan_apply(&view->settings, view->members, &ids, &catalog, log, err);
    if (result == 0)
        result = view_describe(view->members->source, &ids, &catalog, description, err);
    buffer_free(&ids);
    catalog_builder_free(&catalog);
    return result;
}

static int load_path(struct loader *loader, struct dataset *dataset,
                     const struct dataset_settings *settings, struct prong_error *err)
{
    if (!settings->annotations && !settings->masks)
        return load_stored(loader, dataset, settings, dataset_describe, err);
    if (agree_on(loader, view_begin(dataset, settings, 1, err), err) < 0 ||
        load_stored(loader, dataset->members, settings, dataset_describe, err) < 0)
        return -1;
    int result =
        loader->is_root ? describe_targets(dataset, &loader->description, loader->log, err) : 0;
    return finish_view(loader, dataset, result, err);
}

static struct dataset_settings settings_of_path(const struct dataset_settings *settings, int index)
{
    struct dataset_settings own = *settings;
    own.path = path_at(settings, index);
    own.is_joined = dataset_path_count(settings) > 1;
    own.paths = own.select = own.split = NULL;
    own.limit = own.steps_ahead = 0;
    return own;
}

static int check_packs_outside(const struct dataset_settings *settings, struct prong_error *err)
{
    for (int i = 0, count = dataset_path_count(settings); i < count; i++)
        if (folder_contains(path_at(settings, i), PACK_INDEX) &&
            dataset_check_outside(settings, path_at(settings, i), err) < 0)
            return -1;
    return 0;
}

/* The keys are checked first, since a scan may take minutes. */
static int load_selection(struct loader *loader, struct dataset *view,
                          const struct dataset_settings *settings, struct selection *selection,
                          struct prong_error *err)
{
    int count = dataset_path_count(settings), result = view_begin(view, settings, count, err);
    view->is_selection = true;
    if (result == 0 && loader->is_root)
        result =
            check_packs_outside(settings, err) < 0 ? -1 : selection_read(selection, settings, err);
    if (agree_on(loader, result, err) < 0)
        return -1;
    for (int i = 0; i < count; i++) {
        struct dataset_settings own = settings_of_path(settings, i);
        if (load_path(loader, &view->members[i], &own, err) < 0)
            return -1;
    }
    if (loader->is_root)
        result = selection_describe(selection, view, &loader->description, loader->log, err);
    return finish_view(loader, view, result, err);
}

int dataset_load(struct dataset *dataset, const struct dataset_settings *settings,
                 const struct load_peers *peers, const struct logger *log, struct prong_error *err)
{
    struct loader loader = {.peers = peers, .log = log, .is_root = !peers || peers->is_root};
    struct selection selection = {0};
    int result = dataset_has_selection(settings)
                     ? load_selection(&loader, dataset, settings, &selection, err)
                     : load_path(&loader, dataset, settings, err);
    if (result == 0 && loader.is_root)
        dataset_log_summary(dataset, log);
    selection_free(&selection);
    buffer_free(&loader.description);
    return result;
}
