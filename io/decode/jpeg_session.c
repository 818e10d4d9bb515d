#include "io/decode/jpeg_session.h"

#include "io/decode/decoder.h"

#include <jerror.h>
#include <stdlib.h>

/* Real files have about ten. Each one costs a pass over the whole image. */
enum { MOST_SCANS = 500 };

/* libjpeg-turbo's vector kernels overflow differently from each other on corrupt data, and a
 * sample may not depend on the machine. The usual JPEG does not use them anyway. This runs before
 * any thread can. */
__attribute__((constructor)) static void use_plain_libjpeg(void)
{
    setenv("JSIMD_FORCENONE", "1", 1);
}

static void on_error(j_common_ptr info)
{
    struct jpeg_session *session = (struct jpeg_session *)info;
    char message[JMSG_LENGTH_MAX];
    info->err->format_message(info, message);
    error_set(session->err, info->err->msg_code != JERR_OUT_OF_MEMORY, "%s", message);
    longjmp(session->escape, 1);
}

/* Pillow passes over libjpeg's warnings, but refuses a file that ends early. */
static void on_message(j_common_ptr info, int level)
{
    if (level < 0 && info->err->msg_code == JWRN_JPEG_EOF)
        on_error(info);
}

static void on_progress(j_common_ptr info)
{
    struct jpeg_session *session = (struct jpeg_session *)info;
    if (session->info.input_scan_number > MOST_SCANS) {
        error_set(session->err, true, "it has more than %d scans", MOST_SCANS);
        longjmp(session->escape, 1);
    }
}

void jpeg_session_start(struct jpeg_session *session, const uint8_t *bytes, size_t size)
{
    struct jpeg_decompress_struct *info = &session->info;
    jpeg_session_end(session);
    info->err = jpeg_std_error(&session->errors);
    session->errors.error_exit = on_error;
    session->errors.emit_message = on_message;
    jpeg_create_decompress(info);
    session->progress.progress_monitor = on_progress;
    info->progress = &session->progress;
    jpeg_mem_src(info, bytes, size);
    jpeg_read_header(info, TRUE);
    /* Its guess at the missing scans of a progressive file varies with its version and the crop. */
    info->do_block_smoothing = FALSE;
    if (info->data_precision != 8)
        ERREXIT1(info, JERR_BAD_PRECISION, info->data_precision);
    if (decoder_check_size(info->image_width, info->image_height, session->err) < 0)
        longjmp(session->escape, 1);
}

void jpeg_session_end(struct jpeg_session *session)
{
    jpeg_destroy_decompress(&session->info);
}
