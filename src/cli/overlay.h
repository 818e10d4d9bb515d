/* Draws a sample's targets over its picture, which has the size `size`, for prong preview. A class
 * has one colour on every sheet. */
#ifndef PRONG_CLI_OVERLAY_H
#define PRONG_CLI_OVERLAY_H

#include "src/cli/picture.h"

/* Tints every class but 0. `mask` is uint16, at any alignment. */
void overlay_mask(struct canvas canvas, struct extent size, const uint8_t *mask);

/* Tints the instance masks of one of a batch's samples, outlines its boxes, and marks the keypoints
 * that are labelled. */
void overlay_objects(struct canvas canvas, struct extent size, const struct prong_objects *objects,
                     int64_t sample);

#endif
