/* Scans a list with a JSON object on each line, such as Hugging Face's metadata.jsonl. */
#ifndef PRONG_IO_DATASET_SOURCE_JSON_LINES_H
#define PRONG_IO_DATASET_SOURCE_JSON_LINES_H

#include "io/dataset/field_specs.h"
#include "io/dataset/scan.h"
#include "io/dataset/settings.h"

/* Returns 1 if a text file starts as JSON lines, or 0 if it does not start as JSON. Fails, saying
 * what it is, for any other JSON. It reads only the start. */
int json_lines_detect(const char *path, struct prong_error *err);

/* The fields must have been declared. */
int json_lines_scan(const struct dataset_settings *settings, const struct field_specs *specs,
                    struct scan_builder *builder, struct prong_error *err);

#endif
