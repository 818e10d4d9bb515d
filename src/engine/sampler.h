/* Makes the sample at a position of an epoch. This is the pure function that every device computes.
 */
#ifndef PRONG_ENGINE_SAMPLER_H
#define PRONG_ENGINE_SAMPLER_H

#include "io/dataset/dataset.h"
#include "io/dataset/target_reader.h"
#include "prong.h"
#include "src/engine/pipeline.h"
#include "src/recipe/targets.h"
#include "src/render/array.h"
#include "src/render/render.h"

struct sample_seconds {
    double read, decode, ops;
};

/* One thread's state. */
struct sampler {
    const struct pipeline *pipeline;
    struct dataset_reader reader;
    struct renderer renderer;
    struct target_reader target_reader;
    struct target_maker target_maker;

    /* What `sampler_choose` chose. The source is open, with no region selected yet. */
    struct prong_sample_metadata metadata; /* all but the hash */
    struct image_source *source;
    struct sample_key key;
    struct draw_input input;
    struct steps steps; /* of the view drawn last */
    struct plan plan;
    /* Where `metadata.valid` is 0: the bad image that this one replaces, and what is wrong
     * with it. */
    int64_t bad_id;
    struct prong_error bad_reason;

    /* On the float path, in place of `source`, `steps` and `plan`. Only `steps.size` is set. */
    struct array_sample {
        struct array_source *input;
        struct array_steps steps;
        struct array_renderer renderer;
    } array;

    struct buffer objects; /* the blob of the sample that was finished last */
};

/* The arguments must outlive the sampler. Returns NULL if memory runs out. */
struct sampler *sampler_create(const struct pipeline *pipeline, const struct dataset *dataset,
                               const struct kernels *kernels);
void sampler_destroy(struct sampler *sampler);

int64_t sampler_epoch_length(const struct sampler *sampler);

/* The id at a position, before any bad image is replaced. */
int64_t sampler_id_at(const struct sampler *sampler, int64_t epoch, int64_t position);

/* Opens the image, draws the random parameters of its steps, and compiles those into a plan. */
int sampler_choose(struct sampler *sampler, int64_t epoch, int64_t position,
                   struct prong_error *err);

/* The same for the image `id`, in place of the one that the position has. */
int sampler_choose_image(struct sampler *sampler, int64_t epoch, int64_t position, int64_t id,
                         struct prong_error *err);

/* Draws and plans for an image of any size. Only the chosen image's size gets its targets. */
int sampler_plan(struct sampler *sampler, struct sample_key key, struct extent image,
                 struct prong_error *err);

/* Draws the steps of one view of the chosen sample again. */
int sampler_draw(struct sampler *sampler, int view, struct prong_error *err);

/* Writes the chosen sample to the slot `out`, and completes `metadata` and `objects`. */
int sampler_render(struct sampler *sampler, void *out, struct prong_error *err);

/* The same for an array whose parts lie apart. */
int sampler_render_places(struct sampler *sampler, struct sample_places places,
                          struct prong_error *err);

/* Writes only what a GPU does: the views, and the draws of their erasing. */
int sampler_render_images(struct sampler *sampler, void *out, struct prong_error *err);

/* Does the rest of `sampler_render` for a sample that another sampler chose, and whose images are
 * in `out`. That one's `metadata` and `input.image` say which it is. With `out` NULL, as for a
 * sample that stays on the GPU, it makes only the objects. */
int sampler_finish_other(struct sampler *sampler, int64_t epoch,
                         const struct prong_sample_metadata *metadata, struct extent image,
                         void *out, struct prong_error *err);

/* What it has spent so far. */
struct sample_seconds sampler_seconds(const struct sampler *sampler);

/* Puts the chosen image's path before the message. */
int sampler_add_path(const struct sampler *sampler, struct prong_error *err);

#endif
