/* Finds the file that a name means, where either may have more leading folders than the other:
 * "train/1.jpg" and "1.jpg" match, but "train/1.jpg" and "val/1.jpg" do not. */
#ifndef PRONG_IO_DATASET_SOURCE_NAME_INDEX_H
#define PRONG_IO_DATASET_SOURCE_NAME_INDEX_H

#include "io/dataset/source/names.h"

/* Starts as zeros. */
struct name_index {
    struct name_set endings; /* of the names, from each of their folders on */
    struct buffer owners;    /* a struct ending_owners for each */
};

/* Adding a name again changes nothing. */
int name_index_add(struct name_index *index, const char *name, int64_t number,
                   struct prong_error *err);

/* The numbers of two names that match equally well. Either may be -1. */
struct name_match {
    int64_t number, rival;
};

/* The name itself comes first, then names that end with it, and then its longest ending. */
struct name_match name_index_find(const struct name_index *index, const char *name);

void name_index_free(struct name_index *index);

/* PART, for a sample that is named FILE.tar#PART or FILE.zip#PART. Otherwise the whole name. */
const char *name_within_archive(const char *name);

#endif
