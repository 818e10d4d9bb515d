/* libjpeg on a file in memory, with its errors turned into ours. */
#ifndef PRONG_IO_DECODE_JPEG_SESSION_H
#define PRONG_IO_DECODE_JPEG_SESSION_H

#include "io/decode/bytes.h"
#include "src/base/error.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

/* Zero-initialise it. Each function that calls libjpeg first sets `err` and calls
 * setjmp(error_jump).
 */
struct jpeg_session {
    struct jpeg_decompress_struct info;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    struct jpeg_source_mgr input;
    struct bytes file;
    bool allows_missing_eoi; /* if set, the end of the file counts as an EOI marker */
    jmp_buf error_jump;
    struct prong_error *err;
};

/* Replaces the decompressor with a new one, which has no tables. */
void jpeg_session_create(struct jpeg_session *session);

/* `file` must outlive its use. Clears `allows_missing_eoi`. */
void jpeg_session_set_input(struct jpeg_session *session, struct bytes file);

/* Calls both of the above, and reads the header. Every image gets a new decompressor: libjpeg keeps
 * tables from one to the next, so a file that lacks its own would depend on which came before. */
void jpeg_session_start(struct jpeg_session *session, struct bytes file);

/* jpeg_start_decompress at full scale, with the plain C IDCT. libjpeg-turbo's SIMD IDCTs overflow
 * differently from each other on corrupt data, and a sample may not depend on the machine. Its SIMD
 * upsampling and colour conversion are exact, and this leaves them on. JSIMD_FORCENONE, which
 * Prong's own programs set, switches off all SIMD for every user of libjpeg-turbo in a process. */
void jpeg_session_start_decompress(struct jpeg_session *session);

/* The part of the file that libjpeg has not read yet. */
struct bytes jpeg_session_rest(const struct jpeg_session *session);

void jpeg_session_end(struct jpeg_session *session);

/* Reads a file of one scan to its last row, feeding libjpeg as Pillow does, to find out whether
 * Pillow would refuse it. */
int jpeg_session_dry_run(struct bytes file, struct prong_error *err);

#endif
