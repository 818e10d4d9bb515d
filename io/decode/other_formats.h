/* Names the format of a file that none of our readers supports. */
#ifndef PRONG_IO_DECODE_OTHER_FORMATS_H
#define PRONG_IO_DECODE_OTHER_FORMATS_H

#include "io/decode/bytes.h"
#include "src/base/error.h"

/* Sets a bad-image error that says what the file is. */
void other_format_refuse(struct bytes file, struct prong_error *err);

#endif
