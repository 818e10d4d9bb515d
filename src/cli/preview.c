/* prong preview JOB -o FILE.png */
#include "src/cli/commands.h"

#include "src/base/files.h"
#include "src/cli/array_picture.h"
#include "src/cli/console.h"
#include "src/cli/overlay.h"
#include "src/cli/picture.h"
#include "src/engine/order.h"

#include <math.h>
#include <png.h>
#include <string.h>
#include <strings.h>

enum {
    DEFAULT_COUNT = 32,
    DEFAULT_ARRAY_COUNT = 4,
    BATCH_BYTES = 32 << 20,
    SAMPLE_GAP = 8,
    WHITE = 255,
    MAX_PIXELS = 1 << 28,
    MAX_SIDE = 1000000
};

/* A contact sheet: samples in rows, each with its views side by side. */
struct sheet {
    int64_t count, columns;
    int64_t cell_width, cell_height, width, height;
    struct array_choice choice;
    struct buffer pixels;
};

static struct extent view_size(const struct sheet *sheet, const struct pipeline *pipeline, int view,
                               struct extent size)
{
    return pipeline->store.is_array ? array_picture_size(&pipeline->store, &sheet->choice, view)
                                    : picture_size(pipeline, view, size);
}

/* Where sizes vary, a cell fits the largest of the samples that are shown. */
static int measure_cell(struct sheet *sheet, struct prong_engine *engine, int64_t epoch,
                        struct prong_error *err)
{
    const struct pipeline *pipeline = &phases_at(&engine->phases, epoch)->job->pipeline;
    const struct store *store = &pipeline->store;
    struct extent largest = {0};
    for (int64_t position = 0; store->sizes_vary && position < sheet->count; position++) {
        const struct sampler *sampler = api_choose(engine, epoch, position, err);
        if (!sampler)
            return -1;
        largest.width = MAX(largest.width, sampler->steps.size.width);
        largest.height = MAX(largest.height, sampler->steps.size.height);
    }
    for (int view = 0; view < store->view_count; view++) {
        struct extent size =
            view_size(sheet, pipeline, view, store->sizes_vary ? largest : store->view[view].size);
        sheet->cell_width += size.width + (view ? PICTURE_GAP : SAMPLE_GAP);
        sheet->cell_height = MAX(sheet->cell_height, size.height + SAMPLE_GAP);
    }
    return 0;
}

static int lay_out(struct sheet *sheet, struct prong_error *err)
{
    /* About twice as wide as high, like a screen. */
    if (!sheet->columns)
        sheet->columns = lrint(
            sqrt(2.0 * (double)(sheet->count * sheet->cell_height) / (double)sheet->cell_width));
    sheet->columns = CLAMP(sheet->columns, 1, sheet->count);
    int64_t rows = (sheet->count + sheet->columns - 1) / sheet->columns;
    sheet->width = sheet->columns * sheet->cell_width - SAMPLE_GAP;
    sheet->height = rows * sheet->cell_height - SAMPLE_GAP;
    if (MAX(sheet->width, sheet->height) > MAX_SIDE || sheet->width * sheet->height > MAX_PIXELS)
        return fail_with(err, "a sheet of %lld by %lld pixels is too large; give a smaller --count",
                         (long long)sheet->width, (long long)sheet->height);
    size_t bytes = (size_t)(sheet->width * sheet->height) * RGB_CHANNELS;
    if (buffer_reserve(&sheet->pixels, bytes, err) < 0)
        return -1;
    memset(sheet->pixels.data, WHITE, bytes);
    return 0;
}

static struct canvas cell_at(const struct sheet *sheet, int64_t position)
{
    struct canvas canvas = {.origin = sheet->pixels.data,
                            .stride = (size_t)sheet->width * RGB_CHANNELS};
    return canvas_at(canvas, position % sheet->columns * sheet->cell_width,
                     position / sheet->columns * sheet->cell_height);
}

/* The engine has made the pixels. Choosing the sample again gives its erasures, and the bad image
 * that it replaces, if any. */
static int draw_sample(const struct sheet *sheet, struct prong_engine *engine, int64_t epoch,
                       int64_t position, const uint8_t *sample, struct prong_error *err)
{
    const struct sampler *sampler = api_choose(engine, epoch, position, err);
    if (!sampler)
        return -1;
    char path[PATH_MAX];
    if (!sampler->metadata.valid &&
        dataset_file_path(sampler->reader.dataset, sampler->bad_id, path, err) == 0)
        log_warning(&console, "position %lld shows a stand-in for %s: %s", (long long)position,
                    path, sampler->bad_reason.text);
    const struct store *store = &sampler->pipeline->store;
    struct canvas canvas = cell_at(sheet, position);
    for (int view = 0, x = 0; view < store->view_count; view++) {
        if (store->is_array)
            array_picture_draw(canvas_at(canvas, x, 0), store, &sheet->choice, view, sample);
        else
            picture_draw(canvas_at(canvas, x, 0), sampler, view, sample);
        x += view_size(sheet, sampler->pipeline, view, store->view[view].size).width + PICTURE_GAP;
    }
    return 0;
}

static int draw_batch(const struct sheet *sheet, struct prong_engine *engine,
                      const struct prong_batch *batch, struct prong_error *err)
{
    const struct store *store = &phases_at(&engine->phases, batch->epoch)->job->pipeline.store;
    struct prong_request *request;
    struct prong_objects *objects;
    if (prong_submit(engine, batch, &request, err) != PRONG_OK ||
        prong_wait_objects(request, -1, &objects, err) != PRONG_OK)
        return -1;
    const uint8_t *sample = batch->destination;
    int result = 0;
    for (int64_t i = 0; result == 0 && i < batch->count; i++, sample += store->sample_bytes) {
        int64_t position = batch->first_position + i;
        struct extent size = store_size_of(store, sample);
        result = draw_sample(sheet, engine, batch->epoch, position, sample, err);
        if (store->mask_bytes && !store->is_array)
            overlay_mask(cell_at(sheet, position), size, sample + store->mask_offset);
        if (objects)
            overlay_objects(cell_at(sheet, position), size, objects, i);
    }
    prong_free_objects(objects);
    return result;
}

static int draw(const struct sheet *sheet, struct prong_engine *engine, int64_t epoch,
                struct prong_error *err)
{
    struct prong_info info;
    if (prong_describe(engine, epoch, &info, err) != PRONG_OK)
        return -1;
    int64_t batch_size = CLAMP(BATCH_BYTES / (int64_t)info.sample_bytes, 1, sheet->count);
    struct buffer samples = {0};
    int result = buffer_reserve(&samples, (size_t)batch_size * info.sample_bytes, err);
    struct prong_batch batch = {
        .epoch = epoch, .destination = samples.data, .destination_bytes = samples.capacity};
    for (; result == 0 && batch.first_position < sheet->count; batch.first_position += batch_size) {
        batch.count = MIN(batch_size, sheet->count - batch.first_position);
        result = draw_batch(sheet, engine, &batch, err);
    }
    buffer_free(&samples);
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

static int preview(const struct arguments *arguments, struct prong_engine *engine,
                   struct prong_error *err)
{
    const struct job *job = phases_at(&engine->phases, arguments->epoch)->job;
    const char *path = arguments->output ? arguments->output : "preview.png";
    const struct store *store = &job->pipeline.store;
    int64_t count = store->is_array ? DEFAULT_ARRAY_COUNT : DEFAULT_COUNT;
    struct sheet sheet = {.count = MIN(arguments->count ? arguments->count : count,
                                       order_samples(&job->pipeline, &engine->dataset)),
                          .columns = arguments->columns};
    engine->is_preview = true;
    int result =
        array_choice_read(&sheet.choice, store, arguments->channels, arguments->slice, err);
    if (result == 0)
        result = measure_cell(&sheet, engine, arguments->epoch, err);
    if (result == 0)
        result = lay_out(&sheet, err);
    if (result == 0)
        result = draw(&sheet, engine, arguments->epoch, err);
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
    /* This also keeps a mistyped command from overwriting the job file. */
    const char *suffix = arguments->output ? strrchr(arguments->output, '.') : ".png";
    if (!suffix || strcasecmp(suffix, ".png") != 0)
        return fail_with(err, "the sheet is a PNG image, so -o needs a name that ends in .png");
    return command_with_engine(arguments, preview, err);
}
