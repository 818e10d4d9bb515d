#include "src/base/text.h"
#include "src/pixel/displacement.h"
#include "src/pixel/isas.h"

#include <stdlib.h>
#include <string.h>

struct isa {
    const char *name;
    void (*add)(struct kernels *kernels);
};

/* A processor that runs one of these runs all before it. */
static const struct isa isas[] = {
    {.name = "c", .add = kernels_add_plain},
#ifdef __x86_64__
    {.name = "avx2", .add = kernels_add_avx2},
    {.name = "avx512", .add = kernels_add_avx512},
    {.name = "avx512icl", .add = kernels_add_avx512icl},
#elif defined(__aarch64__)
    {.name = "neon", .add = kernels_add_neon},
#endif
};

int kernels_isa_count(void)
{
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2"))
        return 1;
    if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512dq") ||
        !__builtin_cpu_supports("avx512vl"))
        return 2;
    if (!__builtin_cpu_supports("avx512vbmi") || !__builtin_cpu_supports("avx512vbmi2") ||
        !__builtin_cpu_supports("avx512vnni"))
        return 3;
#endif
    return (int)COUNT_OF(isas);
}

void kernels_select(struct kernels *kernels, int isa)
{
    *kernels = (struct kernels){0};
    for (int i = 0; i <= isa; i++)
        isas[i].add(kernels);
    kernels->isa = isas[isa].name;
}

int kernels_from_environment(struct kernels *kernels, struct prong_error *err)
{
    const char *forced = getenv("PRONG_SIMD");
    int count = kernels_isa_count();
    char names[64] = "";
    for (int isa = 0; isa < count; isa++) {
        if (forced && *forced ? strcmp(forced, isas[isa].name) == 0 : isa == count - 1) {
            kernels_select(kernels, isa);
            return 0;
        }
        text_append(names, sizeof names, "%s%s", isa ? ", " : "", isas[isa].name);
    }
    return fail_with(err, "PRONG_SIMD is '%s', but this processor runs: %s. Use one, or unset it",
                     forced, names);
}

size_t stage_scratch_bytes(const struct stage *stage, struct extent in)
{
    enum { WARP_MARGINS = 4, SPARE_BYTES = 4096 };
    size_t width = (size_t)in.width, height = (size_t)in.height;
    if (stage->kind == STAGE_WARP)
        return (width + WARP_MARGINS) * (height + WARP_MARGINS) * sizeof(uint32_t);
    if (stage->kind == STAGE_GRID && stage->grid.blur)
        return displacement_floats(in) * sizeof(float);
    if (stage->kind == STAGE_BRANCH)
        return RGB_CHANNELS * width * height * (sizeof(float) + 1);
    if (stage_traits[stage->kind].op_class != CLASS_STENCIL)
        return width * sizeof(float);
    struct extent halo = stage_halo(stage);
    return 2 * (width + 2 * (size_t)halo.width) * (height + 2 * (size_t)halo.height) + SPARE_BYTES;
}
