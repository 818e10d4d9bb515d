#include "src/recipe/stored_steps.h"

struct step normalize_step(const struct chain *chain)
{
    const double *mean = chain->mean, *std = chain->std;
    struct call grey = {
        .fn = "normalize", .args = "mean=[#], std=[#]", .number = {mean[0], std[0]}};
    struct call color = {.fn = "normalize",
                         .args = "mean=[#, #, #], std=[#, #, #]",
                         .number = {mean[0], mean[1], mean[2], std[0], std[1], std[2]}};
    return (struct step){.kind = STEP_STORE,
                         .deferred = chain->stores_uint8,
                         .call = chain->channels == 1 ? grey : color};
}

#define BOX "i=#, j=#, h=#, w=#, "

struct call erase_call(const struct patch *patch)
{
    const struct region *box = &patch->box;
    const float *value = patch->value;
    struct call call = {.fn = "erase",
                        .number = {box->top, box->left, box->height, box->width},
                        .word = {"random"}};
    double *rest = call.number + (box->height ? 4 : 0);
    for (int c = 0; c < RGB_CHANNELS; c++)
        rest[c] = patch->sigma != 0 ? (double)patch->seed : value[c];
    if (patch->sigma != 0)
        call.args = box->height ? BOX "v=$; seed=#" : "v=$";
    else if (value[0] == value[1] && value[0] == value[2])
        call.args = box->height ? BOX "v=#" : "v=#";
    else
        call.args = box->height ? BOX "v=[[[#]], [[#]], [[#]]]" : "v=[[[#]], [[#]], [[#]]]";
    return call;
}

void deferred_write_json(FILE *stream, const struct chain *chain)
{
    putc('[', stream);
    if (chain->normalizes && chain->stores_uint8) {
        struct step step = normalize_step(chain);
        step_write_json(stream, &step);
        for (int i = 0; i < chain->erasure_count; i++) {
            step.call = erase_call(&chain->erasure[i]);
            fputs(", ", stream);
            step_write_json(stream, &step);
        }
    }
    putc(']', stream);
}
