#include "io/output/segment_format.h"

#include "src/base/files.h"

const struct fact_column fact_columns[FACT_COLUMNS] = {
    {"labels", offsetof(struct sample_facts, label), false},
    {"ids", offsetof(struct sample_facts, id), false},
    {"positions", offsetof(struct sample_facts, position), false},
    {"valid", offsetof(struct sample_facts, valid), true},
};

int segment_path(char *path, const char *output, struct segment_place place,
                 struct prong_error *err)
{
    return path_format(path, err, "%s/" EPOCH_FOLDER "/" SEGMENT_FILE, output,
                       (long long)place.epoch, (long long)place.index);
}
