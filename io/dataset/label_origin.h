/* Where a dataset's labels came from. A scan records it, and a pack keeps it among its notes. */
#ifndef PRONG_IO_DATASET_LABEL_ORIGIN_H
#define PRONG_IO_DATASET_LABEL_ORIGIN_H

#include <stdint.h>

/* Zeros mean that it is not known. */
struct label_origin {
    uint16_t kind;         /* LABELS_NUMBERS or LABELS_NAMES: how they are written */
    uint8_t has_warning;   /* the scan has warned already that the labels may lie elsewhere */
    uint8_t is_settled;    /* it is a pack that was made with dataset.labels or dataset.classes */
    uint32_t column;       /* of a list, from 1 */
    char field[120];       /* a dataset.label_field that gives these labels, if any does */
    char description[192]; /* completes "labels from ...", as in "column 'Smiling'" */
};

/* `field` may be NULL. */
void label_origin_set(struct label_origin *origin, const char *field, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A copy of one that may come from a file, in which each text ends. */
struct label_origin label_origin_checked(const struct label_origin *origin);

#endif
