/* The choice of a level. */
#include "src/pixel/kernels.h"
#include "tests/unit/support/harness.h"

TEST(the_environment_forces_a_level)
{
    struct prong_error err;
    struct kernels named, chosen;
    for (int level = 0; level < kernels_isa_count(); level++) {
        kernels_select(&named, level);
        setenv("PRONG_SIMD", named.isa, 1);
        expect_success(kernels_from_environment(&chosen, &err));
        assert_string_equal(chosen.isa, named.isa);
        assert_true(chosen.decode_tiles == named.decode_tiles);
    }
    setenv("PRONG_SIMD", "mmx", 1);
    expect_error(kernels_from_environment(&chosen, &err), "is 'mmx', but this processor runs: c");
}

TEST(the_default_is_the_highest_level)
{
    struct prong_error err;
    struct kernels highest, chosen;
    kernels_select(&highest, kernels_isa_count() - 1);
    setenv("PRONG_SIMD", "", 1);
    expect_success(kernels_from_environment(&chosen, &err));
    assert_string_equal(chosen.isa, highest.isa);
    unsetenv("PRONG_SIMD");
    expect_success(kernels_from_environment(&chosen, &err));
    assert_string_equal(chosen.isa, highest.isa);
#ifdef __aarch64__
    assert_string_equal(chosen.isa, "neon");
#endif
}

/* Otherwise the comparisons with plain C would compare it with itself. */
TEST(each_level_has_its_own_hot_kernels)
{
    for (int level = 1; level < kernels_isa_count(); level++) {
        struct kernels plain, fast;
        kernels_select(&plain, 0);
        kernels_select(&fast, level);
        assert_true(fast.resize_across != plain.resize_across);
        assert_true(fast.resize_down != plain.resize_down);
        assert_true(fast.decode_tiles != plain.decode_tiles);
        assert_true(fast.transform_tiles != plain.transform_tiles);
        assert_true(fast.upsample_row != plain.upsample_row);
        assert_true(fast.ycc_to_rgb != plain.ycc_to_rgb);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_environment_forces_a_level),
        cmocka_unit_test(the_default_is_the_highest_level),
        cmocka_unit_test(each_level_has_its_own_hot_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
