/* Says what a file is that none of our readers takes. */
#ifndef PRONG_IO_DECODE_OTHER_FORMATS_H
#define PRONG_IO_DECODE_OTHER_FORMATS_H

#include "io/decode/bytes.h"
#include "src/base/error.h"

/* Sets the reason that it is a bad image. */
void other_format_refuse(struct bytes file, struct prong_error *err);

#endif
