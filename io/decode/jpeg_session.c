#include "io/decode/jpeg_session.h"

#include "io/decode/jpeg_markers.h"
#include "src/base/numbers.h"

#include <jerror.h>

enum { PILLOW_BLOCK_SIZE = 65536 };

/* libjpeg-turbo exports its plain C IDCT, but declares it only in a private header. The struct is
 * the start of `struct jpeg_inverse_dct`, which is the same from libjpeg 6b to libjpeg-turbo 3.
 * That is in jpegint.h, which not every system installs. */
typedef void idct_function(j_decompress_ptr info, jpeg_component_info *component, JCOEFPTR block,
                           JSAMPARRAY rows, JDIMENSION column);
idct_function jpeg_idct_islow;

struct idct_methods {
    void (*start_pass)(j_decompress_ptr info);
    idct_function *inverse_dct[MAX_COMPONENTS];
};

static void on_error(j_common_ptr info)
{
    struct jpeg_session *session = (struct jpeg_session *)info;
    char message[JMSG_LENGTH_MAX];
    info->err->format_message(info, message);
    error_set(session->err,
              info->err->msg_code == JERR_OUT_OF_MEMORY ? PRONG_ERROR_MEMORY
                                                        : PRONG_ERROR_BAD_IMAGE,
              "%s", message);
    longjmp(session->error_jump, 1);
}

/* Pillow ignores libjpeg's warnings. */
static void on_message(j_common_ptr info, int level)
{
    (void)info;
    (void)level;
}

/* jpeg_markers.c has counted the scans, but in a damaged file libjpeg may find more. */
static void on_progress(j_common_ptr info)
{
    struct jpeg_session *session = (struct jpeg_session *)info;
    if (session->info.input_scan_number > JPEG_MAX_SCANS) {
        error_set(session->err, PRONG_ERROR_BAD_IMAGE, "it has more than the limit of %d scans",
                  JPEG_MAX_SCANS);
        longjmp(session->error_jump, 1);
    }
}

static void on_start_or_end(j_decompress_ptr info)
{
    (void)info;
}

static boolean on_end_of_file(j_decompress_ptr info)
{
    static const JOCTET end_of_image[] = {0xFF, JPEG_EOI};
    struct jpeg_session *session = (struct jpeg_session *)info;
    if (!session->allows_missing_eoi) {
        error_set(session->err, PRONG_ERROR_BAD_IMAGE, "the file is cut short");
        longjmp(session->error_jump, 1);
    }
    session->input.next_input_byte = end_of_image;
    session->input.bytes_in_buffer = sizeof end_of_image;
    return TRUE;
}

static void on_skip(j_decompress_ptr info, long count)
{
    size_t skipped = MIN((size_t)MAX(count, 0), info->src->bytes_in_buffer);
    info->src->next_input_byte += skipped;
    info->src->bytes_in_buffer -= skipped;
}

void jpeg_session_create(struct jpeg_session *session)
{
    struct jpeg_decompress_struct *info = &session->info;
    jpeg_session_end(session);
    info->err = jpeg_std_error(&session->errors);
    session->errors.error_exit = on_error;
    session->errors.emit_message = on_message;
    jpeg_create_decompress(info);
    session->progress.progress_monitor = on_progress;
    info->progress = &session->progress;
}

void jpeg_session_set_input(struct jpeg_session *session, struct bytes file)
{
    session->file = file;
    session->allows_missing_eoi = false;
    session->input = (struct jpeg_source_mgr){.next_input_byte = file.data,
                                              .bytes_in_buffer = file.size,
                                              .init_source = on_start_or_end,
                                              .fill_input_buffer = on_end_of_file,
                                              .skip_input_data = on_skip,
                                              .resync_to_restart = jpeg_resync_to_restart,
                                              .term_source = on_start_or_end};
    session->info.src = &session->input;
}

void jpeg_session_start(struct jpeg_session *session, struct bytes file)
{
    struct jpeg_decompress_struct *info = &session->info;
    jpeg_session_create(session);
    jpeg_session_set_input(session, file);
    while (jpeg_read_header(info, FALSE) == JPEG_HEADER_TABLES_ONLY)
        continue;
    /* Smoothing estimates missing progressive scans, and varies with the version and the crop. */
    info->do_block_smoothing = FALSE;
}

/* libjpeg chooses the IDCTs as decompression starts, and runs none until rows are read or skipped.
 * Its plain and SIMD ones take the same dequantisation tables. */
void jpeg_session_start_decompress(struct jpeg_session *session)
{
    jpeg_start_decompress(&session->info);
    struct idct_methods *methods = (struct idct_methods *)session->info.idct;
    for (int c = 0; c < session->info.num_components; c++)
        methods->inverse_dct[c] = jpeg_idct_islow;
}

struct bytes jpeg_session_rest(const struct jpeg_session *session)
{
    return (struct bytes){.data = session->input.next_input_byte,
                          .size = session->input.bytes_in_buffer};
}

void jpeg_session_end(struct jpeg_session *session)
{
    jpeg_destroy_decompress(&session->info);
}

static boolean suspend(j_decompress_ptr info)
{
    (void)info;
    return FALSE;
}

/* Gives libjpeg the file up to the end of Pillow's read block that holds byte `at`. */
static void feed_block(struct jpeg_session *session, size_t at)
{
    size_t end = MIN(ROUND_UP(at + 1, PILLOW_BLOCK_SIZE), session->file.size);
    session->input.bytes_in_buffer =
        end - (size_t)(session->input.next_input_byte - session->file.data);
}

/* Pillow needs every row, but after the last it looks at markers only in the block that it has. */
static int dry_run(struct jpeg_session *session, struct bytes file)
{
    struct jpeg_decompress_struct *info = &session->info;
    if (setjmp(session->error_jump))
        return -1;
    jpeg_session_start(session, file);
    session->input.fill_input_buffer = info->arith_code ? on_end_of_file : suspend;
    /* The arithmetic decoder cannot suspend, which is why Pillow fails on long files. */
    if (!info->arith_code)
        feed_block(session, file.size - session->input.bytes_in_buffer - 1);
    info->scale_denom = DCTSIZE; /* the same bits are read, for far less work */
    jpeg_start_decompress(info);
    JSAMPARRAY row =
        info->mem->alloc_sarray((j_common_ptr)info, JPOOL_IMAGE,
                                info->output_width * (JDIMENSION)info->output_components, 1);
    while (info->output_scanline < info->output_height) {
        if (jpeg_read_scanlines(info, row, 1))
            continue;
        size_t fed =
            (size_t)(session->input.next_input_byte - file.data) + session->input.bytes_in_buffer;
        if (fed == file.size)
            on_end_of_file(info);
        feed_block(session, fed);
    }
    session->input.fill_input_buffer = suspend;
    /* From version 3, libjpeg-turbo refuses a second frame header without waiting for all of it. */
    if (!jpeg_finish_decompress(info) && jpeg_marker_is_frame(info->unread_marker))
        ERREXIT(info, JERR_SOF_DUPLICATE);
    return 0;
}

int jpeg_session_dry_run(struct bytes file, struct prong_error *err)
{
    struct jpeg_session session = {.err = err};
    int result = dry_run(&session, file);
    jpeg_session_end(&session);
    return result;
}
