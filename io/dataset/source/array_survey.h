/* Checks the files of an array dataset against the first, counts their samples, and reads the
 * targets that are numbers. */
#ifndef PRONG_IO_DATASET_SOURCE_ARRAY_SURVEY_H
#define PRONG_IO_DATASET_SOURCE_ARRAY_SURVEY_H

#include "io/dataset/source/array_layout.h"

struct array_survey {
    struct array_layout *layout;
    int64_t *first_sample;     /* of each file, and then the count of all */
    struct scan_input *inputs; /* of stacks: for each role, one for each file */
};

/* It opens every stack, and every file that holds numbers. Of the others it opens a few hundred,
 * and the rest are checked as they are read. Free the survey after a failure too. */
int array_survey_run(struct array_survey *survey, struct array_layout *layout,
                     struct prong_error *err);
void array_survey_free(struct array_survey *survey);

#endif
