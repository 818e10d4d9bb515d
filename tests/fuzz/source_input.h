/* The inputs of fuzz_text and fuzz_source: two bytes of choices, and then a file. */
#ifndef PRONG_TESTS_FUZZ_SOURCE_INPUT_H
#define PRONG_TESTS_FUZZ_SOURCE_INPUT_H

#include "io/dataset/dataset.h"
#include "tests/fuzz/fuzz.h"

enum text_parser {
    TEXT_LIST,
    TEXT_CLASSES,
    TEXT_BRACES,
    TEXT_KEYS,
    TEXT_LABEL,
    TEXT_JSON,
    TEXT_LABEL_FILE,
    TEXT_PARSER_COUNT
};
enum source_parser { SOURCE_TAR, SOURCE_CIFAR, SOURCE_IDX, SOURCE_SCAN, SOURCE_PARSER_COUNT };

struct source_choices {
    uint8_t parser : 6, fields : 2;
    uint8_t labels : 2, label_field : 2, image_field : 2, first_flag : 1, second_flag : 1;
};

/* Changes to a temporary folder until `leave_folder` is called. It holds the empty files a.jpg, "b
 * c.png", d/e.jpg and f. */
void enter_folder(void);
void leave_folder(void);

void write_file(const char *name, const void *bytes, size_t size);

struct dataset_settings settings_of(struct source_choices choices, const char *path);

/* Reads every name, so that the sanitizers see one that is out of bounds. */
void check_catalog(const struct catalog *catalog);

/* Describes and opens a dataset, and reads each sample that lies within a file. */
void check_dataset(const struct dataset_settings *settings);

#endif
