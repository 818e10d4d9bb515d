/* Parquet files and zip archives: their scan, and the reading of each sample. The first byte
 * chooses the format and the keys. */
#include "io/dataset/source/parquet_files.h"
#include "io/dataset/source/zip_files.h"
#include "tests/fuzz/source_input.h"

enum { IS_ZIP = 1, HAS_FIELDS = 2, HAS_LABEL_FIELD = 4, HAS_ROOT = 8, MAX_READS = 100 };

static const struct node *three_fields(void)
{
    static struct node list = {.kind = NODE_LIST, .origin = "fuzz"}, items[3];
    static char names[][2] = {"a", "b", "c"};
    for (size_t i = COUNT_OF(items); !items->text && i--;) {
        items[i] = (struct node){.kind = NODE_SCALAR,
                                 .text = names[i],
                                 .parent = &list,
                                 .next = list.first,
                                 .origin = "fuzz"};
        list.first = &items[i];
    }
    return &list;
}

static void read_samples(const struct scan *scan)
{
    struct prong_error err = {0};
    struct buffer bytes = {0};
    struct containers *containers = containers_open(".", scan, &err);
    require(containers);
    for (int64_t id = 0; id < MIN(scan->catalog.count, MAX_READS); id++) {
        size_t size = scan->locations[id].size;
        require(buffer_reserve(&bytes, size, &err) == 0);
        if (!scan->codings || scan->codings[id].form == CODING_PLAIN)
            require(containers_read(containers, id, bytes.data, size, 0, NULL, &err) == 0);
        else if (containers_unpack(containers, id, &bytes, NULL, &err) < 0)
            require(strstr(err.text, "damaged") || strlen(err.text) == sizeof err.text - 1);
    }
    containers_close(containers);
    buffer_free(&bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct dataset_settings settings = {.path = "archive",
                                        .fields = *data & HAS_FIELDS ? three_fields() : NULL,
                                        .label_field = *data & HAS_LABEL_FIELD ? "label" : NULL,
                                        .root = *data & HAS_ROOT ? "top" : NULL};
    struct prong_error err = {0};
    struct file_set files = {.folder = "."};
    struct scan_builder builder = {0};
    struct buffer block = {0};
    struct scan scan;
    enter_folder();
    write_file(settings.path, data + 1, size - 1);
    require(names_add(&files.names, settings.path, &err) == 0);
    if ((*data & IS_ZIP ? zip_files_scan : parquet_files_scan)(&files, &settings, &builder, &err) <
            0 ||
        scan_finish(&builder, &block, &err) < 0) {
        require_message(&err);
    } else {
        require(scan_open(&scan, block.data, block.size, &err) == 0);
        check_catalog(&scan.catalog);
        for (int64_t id = 0; scan.catalog.class_count && id < scan.catalog.count; id++)
            require(scan.catalog.labels[id] < scan.catalog.class_count);
        if (scan.header->kind != SCAN_FILES)
            read_samples(&scan);
    }
    leave_folder();
    buffer_free(&block);
    scan_builder_free(&builder);
    names_free(&files.names);
    return 0;
}
