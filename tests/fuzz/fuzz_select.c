/* dataset.select's file, over a join of two lists: a byte of choices, and then the file. */
#include "io/dataset/source/load.h"
#include "src/config/yaml_tree.h"
#include "tests/fuzz/source_input.h"

#include <string.h>

enum { USES_IDS = 1, SPLITS = 2, LIMITS = 4, LIMIT = 3 };

static struct node *make_tree(uint8_t choices)
{
    const char *assignments[] = {
        "dataset.path=[first.csv, second.csv]",
        "dataset.scans=none",
        choices & USES_IDS ? "dataset.select={ids: chosen}" : "dataset.select=chosen",
        choices & SPLITS ? "dataset.split={folds: 2}" : "dataset.split=",
        choices & LIMITS ? "dataset.limit=3" : "dataset.limit=",
    };
    struct prong_error err;
    struct node *tree;
    require(dataset_make_tree("", assignments, COUNT_OF(assignments), &tree, &err) == 0);
    return tree;
}

static void check_selection(const struct dataset *dataset, uint8_t choices)
{
    check_catalog(&dataset->catalog);
    require(!(choices & LIMITS) || dataset->catalog.count <= LIMIT);
    for (int64_t id = 0; id < dataset->catalog.count; id++) {
        int64_t own = id;
        const struct catalog *stored = &dataset_stored(dataset, &own)->catalog;
        require(own < stored->count);
        require(strcmp(catalog_name(stored, own), catalog_name(&dataset->catalog, id)) == 0);
        require(strcmp(catalog_class(stored, stored->labels[own]),
                       catalog_class(&dataset->catalog, dataset->catalog.labels[id])) == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char first[] = "a.jpg,cat\nd/e.jpg,owl\na.jpg,owl\n", second[] = "b c.png,dog\n";
    if (size == 0)
        return 0;
    enter_folder();
    write_file("first.csv", first, strlen(first));
    write_file("second.csv", second, strlen(second));
    write_file("chosen", data + 1, size - 1);
    struct prong_error err = {0};
    struct node *tree = make_tree(*data);
    struct dataset_settings settings = dataset_defaults;
    struct dataset dataset = {0};
    require(fields_read(dataset_fields, node_find(tree, "dataset"), &settings, &err) == 0 &&
            dataset_settings_complete(&settings, &err) == 0);
    if (dataset_load(&dataset, &settings, NULL, NULL, &err) == 0)
        check_selection(&dataset, *data);
    else
        require(strstr(err.text, "dataset.select") || strstr(err.text, "dataset.split"));
    dataset_close(&dataset);
    node_free(tree);
    leave_folder();
    return 0;
}
