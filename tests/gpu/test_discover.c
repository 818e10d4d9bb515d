#include "src/gpu/program.h"
#include "tests/unit/support/harness.h"

#include <stdlib.h>

static void discover_with(const char *library)
{
    struct gpu_device_list survey;
    struct gpu_search search = program_gpu_search();
    struct prong_error err;
    setenv("PRONG_GPU_LIBRARY", library, 1);
    setenv("ROCR_VISIBLE_DEVICES", "2,3", 1);
    setenv("CUDA_VISIBLE_DEVICES", "2,3", 1);
    setenv("HIP_VISIBLE_DEVICES", "1", 1);
    assert_int_equal(gpu_discover(&survey, &search, &err), -1);
    assert_non_null(getenv("ROCR_VISIBLE_DEVICES"));
    assert_non_null(getenv("HIP_VISIBLE_DEVICES"));
}

static void only_rocm_loses_a_repeated_list_of_devices(void **state)
{
    (void)state;
    discover_with("/missing/libprong-cuda.so");
    assert_non_null(getenv("CUDA_VISIBLE_DEVICES"));
    discover_with("/missing/libprong-hip.so");
    assert_null(getenv("CUDA_VISIBLE_DEVICES"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_rocm_loses_a_repeated_list_of_devices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
