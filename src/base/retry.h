/* Network file systems fail for a moment and recover, so a read that fails is tried again:
 *
 *     for (int failures = 0; attempt(err) < 0;)
 *         if (!retry_after_pause(&failures, err))
 *             return -1;
 */
#ifndef PRONG_BASE_RETRY_H
#define PRONG_BASE_RETRY_H

#include "src/base/error.h"

/* False if the image itself is bad, or if that was the last attempt, which is then added to
 * `err`. */
bool retry_after_pause(int *failures, struct prong_error *err);

#endif
