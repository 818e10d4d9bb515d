/* libjpeg on a file in memory, with its errors turned into ours. */
#ifndef PRONG_IO_DECODE_JPEG_SESSION_H
#define PRONG_IO_DECODE_JPEG_SESSION_H

#include "src/base/error.h"

#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>

#include <jpeglib.h>

/* Starts as zeros. Each function that calls libjpeg first sets `err` and calls setjmp(escape). */
struct jpeg_session {
    struct jpeg_decompress_struct info;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    struct prong_error *err;
};

/* Reads the header. Every image gets a new decompressor: libjpeg keeps tables from one to the
 * next, so a file that lacks its own would depend on which came before. */
void jpeg_session_start(struct jpeg_session *session, const uint8_t *bytes, size_t size);

void jpeg_session_end(struct jpeg_session *session);

#endif
