/* The binary files of datasets: tar shards, CIFAR, IDX, and saved scans. */
#include "tests/fuzz/source_input.h"

static void read_idx(struct dataset_settings settings, const uint8_t *data, size_t size)
{
    size_t labels = size ? MIN(data[0], size - 1) : 0, start = MIN(1 + labels, size);
    settings.path = "images-idx3";
    write_file("labels-idx1", data + start - labels, labels);
    write_file(settings.path, data + start, size - start);
    check_dataset(&settings);
}

/* A scan that opens must be safe to use, whatever its checksum. */
static void read_scan(const uint8_t *data, size_t size)
{
    struct prong_error err = {0};
    struct scan scan;
    uint8_t *bytes = malloc(size + !size);
    require(bytes);
    if (scan_open(&scan, memcpy(bytes, data, size), size, &err) < 0) {
        require_message(&err);
        free(bytes);
        return;
    }
    check_catalog(&scan.catalog);
    for (size_t i = 0; i < scan.input_count; i++)
        require(strlen(scan.names + scan.inputs[i].name) < size);
    require(!scan.header->section_bytes[SCAN_WARNINGS] || strlen(scan.warnings) < size);
    for (int64_t id = 0; scan.header->kind != SCAN_FILES && id < scan.catalog.count; id++) {
        struct sample_location location = scan.locations[id];
        require(location.file == LOCATION_INLINE
                    ? scan.inline_pixels + location.offset + location.size <= scan.catalog.bytes
                    : location.file < scan.input_count);
    }
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct source_choices choices;
    if (size < sizeof choices)
        return 0;
    memcpy(&choices, data, sizeof choices);
    data += sizeof choices;
    size -= sizeof choices;
    enum source_parser parser = choices.parser % SOURCE_PARSER_COUNT;
    struct dataset_settings settings =
        settings_of(choices, parser == SOURCE_TAR ? "a.tar" : "a.bin");
    enter_folder();
    if (parser == SOURCE_SCAN) {
        read_scan(data, size);
    } else if (parser == SOURCE_IDX) {
        read_idx(settings, data, size);
    } else {
        if (parser == SOURCE_CIFAR && choices.first_flag)
            settings.format = choices.second_flag ? FORMAT_CIFAR10 : FORMAT_CIFAR100;
        write_file(settings.path, data, size);
        check_dataset(&settings);
    }
    leave_folder();
    return 0;
}
