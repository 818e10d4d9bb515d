/* What the name of a file says about it, and lists of names. */
#ifndef PRONG_IO_DATASET_SOURCE_NAMES_H
#define PRONG_IO_DATASET_SOURCE_NAMES_H

#include "src/base/buffer.h"

/* The extensions that ImageFolder takes, in any case. */
bool name_is_folder_image(const char *name);

/* Those and the rarer ones. In a list or a tar shard, skipping an image would lose a sample. */
bool name_is_image(const char *name);

/* Those of .npy, HDF5 and NetCDF files. */
bool name_is_array(const char *name);

/* Either of the last two, as a list may name them. */
bool name_is_sample(const char *name);

/* Whether such a name occurs anywhere in the text. */
bool text_mentions_image(const char *text);

bool name_ends_with(const char *name, const char *ending);

/* Whether any component of a path starts with a dot, or is the __MACOSX that archives from macOS
 * have. */
bool name_is_hidden(const char *path);

/* Whether `word` is among `words`, which end in NULL, in any case. */
bool name_is_among(const char *word, const char *const *words);

/* The same without the heading's spaces and punctuation. */
bool heading_is_among(const char *heading, const char *const *words);

bool names_differ_only_in_digits(const char *a, const char *b);

/* Whether `a`, which sorts before `b` as text, has a longer number where they differ. */
bool name_has_longer_number(const char *a, const char *b);

/* A list that owns its names. Starts as zeros. */
struct names {
    struct buffer text, offsets;
};

static inline size_t names_count(const struct names *names)
{
    return names->offsets.size / sizeof(size_t);
}

static inline const char *names_at(const struct names *names, size_t index)
{
    return (const char *)names->text.data + ((const size_t *)names->offsets.data)[index];
}

int names_add(struct names *names, const char *name, struct prong_error *err);

/* By their bytes, which for UTF-8 is Python's order too. */
void names_sort(struct names *names);

void names_free(struct names *names);

/* A list of distinct names, with a hash index. Starts as zeros. */
struct name_set {
    struct names names;
    struct buffer slots; /* of size_t: 0, or a name's number plus 1 */
};

/* These return the name's number, or -1. Adding one that is there changes nothing. */
int64_t name_set_find(const struct name_set *set, const char *name);
int64_t name_set_add(struct name_set *set, const char *name, struct prong_error *err);

void name_set_free(struct name_set *set);

#endif
