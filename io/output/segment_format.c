#include "io/output/segment_format.h"

#include "src/base/files.h"

const struct fact_column fact_columns[FACT_COLUMNS] = {
    {"image_hashes", offsetof(struct sample_facts, image_hash), FACT_UNSIGNED},
    {"labels", offsetof(struct sample_facts, label), FACT_SIGNED},
    {"ids", offsetof(struct sample_facts, id), FACT_SIGNED},
    {"positions", offsetof(struct sample_facts, position), FACT_SIGNED},
    {"valid", offsetof(struct sample_facts, valid), FACT_BYTE},
};

int segment_path(char *path, const char *output, struct segment_place place,
                 struct prong_error *err)
{
    return path_format(path, err, "%s/" EPOCH_FOLDER "/" SEGMENT_FILE, output,
                       (long long)place.epoch, (long long)place.index);
}
