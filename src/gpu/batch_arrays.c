#include "src/gpu/batch_arrays.h"

#include "src/gpu/batch_parts.h"
#include "src/render/array_copy.h"

static size_t result_bytes(const struct array_pass *pass)
{
    return (size_t)array_elements(pass->out.size) * sizeof(float);
}

/* Each allocation may first skip up to BATCH_ALIGNMENT bytes. */
static int measure(struct array_plan *plan, const struct array_steps *steps,
                   const struct batch_array *arrays, int count, struct array_usage *usage,
                   struct prong_error *err)
{
    *usage = (struct array_usage){0};
    for (const struct batch_array *array = arrays; array < arrays + count; array++) {
        if (array_plan_compile(plan, steps, array->source->shape, array->form, err) < 0)
            return -1;
        usage->upload +=
            array_copy_bytes(&array_plan_pass(plan, 0)->in, array->source->format.type) +
            plan->passes.size + plan->words.size + 3 * (size_t)BATCH_ALIGNMENT;
        usage->tasks += (size_t)array_plan_count(plan);
        for (int i = 0; i < array_plan_count(plan) - 1; i++)
            usage->scratch += result_bytes(array_plan_pass(plan, i)) + BATCH_ALIGNMENT;
    }
    return 0;
}

int batch_measure_arrays(const struct array_steps *steps, const struct batch_array *arrays,
                         int count, struct array_usage *usage, struct prong_error *err)
{
    struct array_plan plan = {0};
    int result = measure(&plan, steps, arrays, count, usage, err);
    array_plan_free(&plan);
    return result;
}

/* Makes `piece` the copy in the upload. */
static int upload_input(struct batch_builder *builder, struct array_source *source,
                        struct array_piece *piece, struct prong_error *err)
{
    const struct array_plan *plan = &builder->array_plan;
    const struct array_box *box = &array_plan_pass(plan, 0)->in;
    uint32_t offset =
        batch_allocate(&builder->used.upload, array_copy_bytes(box, source->format.type));
    if (source->select(source, box, plan->wanted, err) < 0 ||
        array_first_piece(source, piece, err) < 0)
        return -1;
    return array_copy_pieces(source, box, piece, builder->upload + offset, err);
}

static int add_array(struct batch_builder *builder, const struct array_steps *steps,
                     const struct batch_array *array, struct prong_error *err)
{
    struct array_plan *plan = &builder->array_plan;
    struct array_piece input;
    if (array_plan_compile(plan, steps, array->source->shape, array->form, err) < 0 ||
        upload_input(builder, array->source, &input, err) < 0)
        return -1;
    struct gpu_array_task task = {
        .pass = batch_add_record(builder, plan->passes.data, plan->passes.size),
        .in = (uint32_t)(input.data - builder->upload),
        .format = array->source->format};
    task.words = batch_add_record(builder, plan->words.data, plan->words.size);
    for (int i = 0, launch_index = LAUNCH_TAPS, last = array_plan_count(plan) - 1; i <= last; i++) {
        const struct array_pass *pass = array_plan_pass(plan, i);
        int channels = pass->out.size[AXIS_CHANNEL];
        uint32_t points = (uint32_t)(array_elements(pass->out.size) / channels);
        for (int axis = 0; axis < ARRAY_AXES; axis++)
            task.stride[axis] = (uint32_t)input.stride[axis];
        task.out = (struct gpu_target){
            .first = i == last ? batch_sample_offset(builder) + (uint32_t)array->offset
                               : batch_allocate(&builder->used.scratch, result_bytes(pass)),
            .stride = points,
            .height = 1,
            .channels = (uint32_t)channels,
            .value_bytes = (uint8_t)stored_bytes(pass->stored_type),
            .is_sample = i == last};
        launch_index = launch_index_after(launch_index, GPU_ARRAY);
        batch_add_task(builder, launch_index, points)->array = task;

        input = array_dense_piece(NULL, pass->out, sizeof(float), false);
        task.pass += sizeof *pass;
        task.in = task.out.first;
        task.format = (struct element_format){ELEMENT_FLOAT32};
    }
    return 0;
}

int batch_add_arrays(struct batch_builder *builder, const struct array_steps *steps,
                     const struct batch_array *arrays, int count, struct prong_error *err)
{
    struct array_usage usage;
    if (!batch_takes_sample(builder))
        return 0;
    if (measure(&builder->array_plan, steps, arrays, count, &usage, err) < 0 ||
        batch_reserve_tasks(builder, usage.tasks, err) < 0)
        return -1;
    struct batch_usage before = builder->used;
    builder->used.upload += usage.upload;
    builder->used.scratch += usage.scratch;
    builder->used.tasks += usage.tasks;
    int result = batch_has_room(builder);
    builder->used = before;
    for (int i = 0; i < count && result > 0; i++)
        result = add_array(builder, steps, &arrays[i], err) < 0 ? -1 : 1;
    return batch_end_sample(builder, result, &before, INPUT_PIXELS, err);
}
