/* prong preview JOB -o FILE.png */
#include "src/cli/commands.h"

#include "src/base/files.h"
#include "src/cli/console.h"
#include "src/cli/picture.h"

#include <math.h>
#include <png.h>
#include <string.h>
#include <strings.h>

enum { USUAL_COUNT = 32, SAMPLE_GAP = 8, WHITE = 255, MAX_PIXELS = 1 << 28, MAX_SIDE = 1000000 };

/* Samples in rows, each with its views side by side. */
struct sheet {
    int64_t count, columns;
    int64_t step_x, step_y, width, height;
    struct buffer pixels;
};

static int lay_out(struct sheet *sheet, const struct job *job, struct prong_error *err)
{
    for (int view = 0; view < job->store.view_count; view++) {
        struct extent size = picture_size(job, view);
        sheet->step_x += size.width + (view ? PICTURE_GAP : SAMPLE_GAP);
        sheet->step_y = MAX(sheet->step_y, size.height + SAMPLE_GAP);
    }
    /* About twice as wide as high, like a screen. */
    if (!sheet->columns)
        sheet->columns =
            lrint(sqrt(2.0 * (double)(sheet->count * sheet->step_y) / (double)sheet->step_x));
    sheet->columns = CLAMP(sheet->columns, 1, sheet->count);
    int64_t rows = (sheet->count + sheet->columns - 1) / sheet->columns;
    sheet->width = sheet->columns * sheet->step_x - SAMPLE_GAP;
    sheet->height = rows * sheet->step_y - SAMPLE_GAP;
    if (MAX(sheet->width, sheet->height) > MAX_SIDE || sheet->width * sheet->height > MAX_PIXELS)
        return fail_with(err, "a sheet of %lld by %lld pixels is too large; give a smaller --count",
                         (long long)sheet->width, (long long)sheet->height);
    size_t bytes = (size_t)(sheet->width * sheet->height) * RGB_CHANNELS;
    if (buffer_reserve(&sheet->pixels, bytes, err) < 0)
        return -1;
    memset(sheet->pixels.data, WHITE, bytes);
    return 0;
}

static int draw_sample(const struct sheet *sheet, struct sampler *sampler, int64_t epoch,
                       int64_t position, uint8_t *sample, struct prong_error *err)
{
    if (sampler_choose(sampler, epoch, position, err) < 0 ||
        sampler_render(sampler, sample, err) < 0)
        return -1;
    char path[PATH_MAX];
    if (!sampler->metadata.valid &&
        dataset_file_path(sampler->reader.dataset, sampler->bad_id, path, err) == 0)
        log_warning(&console, "position %lld shows a stand-in for %s: %s", (long long)position,
                    path, sampler->bad_reason.text);
    struct canvas canvas = {.corner = sheet->pixels.data,
                            .stride = (size_t)sheet->width * RGB_CHANNELS};
    int64_t x = position % sheet->columns * sheet->step_x;
    int64_t y = position / sheet->columns * sheet->step_y;
    for (int view = 0; view < sampler->job->store.view_count; view++) {
        picture_draw(canvas_at(canvas, x, y), sampler, view, sample);
        x += picture_size(sampler->job, view).width + PICTURE_GAP;
    }
    return 0;
}

static int draw(const struct sheet *sheet, const struct job *job, const struct dataset *dataset,
                int64_t epoch, struct prong_error *err)
{
    struct kernels kernels;
    if (kernels_from_environment(&kernels, err) < 0)
        return -1;
    struct sampler *sampler = sampler_create(job, dataset, &kernels);
    struct buffer sample = {0};
    int result = sampler ? buffer_reserve(&sample, job->store.sample_bytes, err) : fail_memory(err);
    for (int64_t position = 0; result == 0 && position < sheet->count; position++)
        result = draw_sample(sheet, sampler, epoch, position, sample.data, err);
    buffer_free(&sample);
    sampler_destroy(sampler);
    return result;
}

static int save(const struct sheet *sheet, const char *path, struct prong_error *err)
{
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)sheet->width,
                       .height = (png_uint_32)sheet->height,
                       .format = PNG_FORMAT_RGB};
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    struct buffer file = {0};
    int result = buffer_reserve(&file, size, err);
    if (result == 0 &&
        !png_image_write_to_memory(&image, file.data, &size, 0, sheet->pixels.data, 0, NULL))
        result = fail_with(err, "cannot make %s: %s", path, image.message);
    if (result == 0)
        result = file_save(path, file.data, size, err);
    buffer_free(&file);
    return result;
}

static int preview(const struct arguments *arguments, const struct phases *phases,
                   const struct dataset *dataset, struct prong_error *err)
{
    const struct job *job = phases_at(phases, arguments->epoch)->job;
    const char *path = arguments->output ? arguments->output : "preview.png";
    struct sheet sheet = {
        .count = MIN(arguments->count ? arguments->count : USUAL_COUNT, dataset->catalog.count),
        .columns = arguments->columns};
    int result = lay_out(&sheet, job, err);
    if (result == 0)
        result = draw(&sheet, job, dataset, arguments->epoch, err);
    if (result == 0)
        result = save(&sheet, path, err);
    if (result == 0)
        log_info(&console, "drew positions 0 to %lld of epoch %lld in %s, %lld to a row",
                 (long long)sheet.count - 1, (long long)arguments->epoch, path,
                 (long long)sheet.columns);
    buffer_free(&sheet.pixels);
    return result;
}

int command_preview(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err)
{
    (void)comm;
    /* This also keeps a slip of the hand from replacing the job file. */
    const char *suffix = arguments->output ? strrchr(arguments->output, '.') : ".png";
    if (!suffix || strcasecmp(suffix, ".png") != 0)
        return fail_with(err, "the sheet is a PNG image, so -o needs a name that ends in .png");
    return command_with_dataset(arguments, preview, err);
}
