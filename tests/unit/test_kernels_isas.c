/* The choice of an instruction set (isa). */
#include "src/pixel/kernels.h"
#include "tests/unit/support/harness.h"

TEST(the_environment_forces_an_isa)
{
    struct prong_error err;
    struct kernels named, chosen;
    for (int isa = 0; isa < kernels_isa_count(); isa++) {
        kernels_select(&named, isa);
        setenv("PRONG_SIMD", named.isa, 1);
        expect_success(kernels_from_environment(&chosen, &err));
        assert_string_equal(chosen.isa, named.isa);
        assert_true(chosen.decode_tiles == named.decode_tiles);
    }
    setenv("PRONG_SIMD", "mmx", 1);
    expect_error(kernels_from_environment(&chosen, &err), "is 'mmx', but this processor runs: c");
}

TEST(the_default_is_the_best_isa)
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
TEST(each_isa_has_its_own_hot_kernels)
{
    for (int isa = 1; isa < kernels_isa_count(); isa++) {
        struct kernels plain, fast;
        kernels_select(&plain, 0);
        kernels_select(&fast, isa);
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
        cmocka_unit_test(the_environment_forces_an_isa),
        cmocka_unit_test(the_default_is_the_best_isa),
        cmocka_unit_test(each_isa_has_its_own_hot_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
