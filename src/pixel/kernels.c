#include "src/pixel/isas.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct level {
    const char *name;
    void (*add)(struct kernels *kernels);
};

/* Each level needs all before it. */
static const struct level levels[] = {
    {.name = "c", .add = kernels_add_plain},
#ifdef __x86_64__
    {.name = "avx2", .add = kernels_add_avx2},
    {.name = "avx512", .add = kernels_add_avx512},
    {.name = "avx512icl", .add = kernels_add_avx512icl},
#elif defined(__aarch64__)
    {"neon", kernels_add_neon},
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
    return (int)COUNT_OF(levels);
}

void kernels_select(struct kernels *kernels, int level)
{
    for (int i = 0; i <= level; i++)
        levels[i].add(kernels);
    kernels->isa = levels[level].name;
}

int kernels_from_environment(struct kernels *kernels, struct prong_error *err)
{
    const char *forced = getenv("PRONG_SIMD");
    int count = kernels_isa_count();
    char names[64] = "";
    for (int level = 0; level < count; level++) {
        if (forced && *forced ? strcmp(forced, levels[level].name) == 0 : level == count - 1) {
            kernels_select(kernels, level);
            return 0;
        }
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", level ? ", " : "", levels[level].name);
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
    if (stage_traits[stage->kind].op_class != CLASS_STENCIL)
        return width * sizeof(float);
    struct extent reach = stage_reach(stage);
    return 2 * (width + 2 * (size_t)reach.width) * (height + 2 * (size_t)reach.height) +
           SPARE_BYTES;
}
