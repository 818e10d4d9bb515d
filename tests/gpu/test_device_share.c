/* Which GPU each rank of a node takes. */
#include "src/sched/device_share.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Each rank is a string with a letter for each device that it sees, a capital if that is near.
 * `expected` has the letter that each rank takes, or '-'. */
static void assert_division(const char *const *ranks, const char *expected)
{
    struct device_share shares[8] = {{0}};
    char taken[COUNT_OF(shares) + 1] = "";
    int count = 0;
    for (; ranks[count]; count++)
        for (const char *letter = ranks[count]; *letter; letter++)
            shares[count].visible[shares[count].count++] = (struct visible_device){
                .bus_id = {(char)(*letter | 0x20)}, .locality = *letter < 'a' ? 100 : 0};
    device_share_divide(shares, count);
    for (int i = 0; i < count; i++)
        taken[i] = shares[i].chosen < 0 ? '-' : shares[i].visible[shares[i].chosen].bus_id[0];
    assert_string_equal(taken, expected);
}

#define RANKS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void ranks_take_the_devices_of_their_socket(void **state)
{
    (void)state;
    assert_division(RANKS("abCD"), "c");
    assert_division(RANKS("abCD", "abCD", "ABcd", "ABcd"), "cdab");
    assert_division(RANKS("Ab", "Ab", "aB", "aB"), "aabb");
}

static void equally_near_devices_are_used_evenly(void **state)
{
    (void)state;
    assert_division(RANKS("abc", "abc", "abc", "abc", "abc"), "abcab");
}

static void a_far_device_is_better_than_a_shared_one(void **state)
{
    (void)state;
    assert_division(RANKS("Ab", "Ab"), "ab");
    assert_division(RANKS("Abc", "Abc", "aBc"), "acb");
}

static void ranks_keep_to_what_they_see(void **state)
{
    (void)state;
    assert_division(RANKS("b", "a", "", "b"), "ba-b");
    assert_division(RANKS("ab", "ba", "cd", "cd"), "abcd");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_take_the_devices_of_their_socket),
        cmocka_unit_test(equally_near_devices_are_used_evenly),
        cmocka_unit_test(a_far_device_is_better_than_a_shared_one),
        cmocka_unit_test(ranks_keep_to_what_they_see),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
