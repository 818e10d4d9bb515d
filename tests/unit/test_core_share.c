/* CPU placement on hwloc's synthetic topologies. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "src/sched/core_share.h"

enum { MAX_RANKS = 256, TEXT_SIZE = 1024 };

#define TWO_SOCKETS "pack:2 [numa] core:4 pu:1"
/* Linux numbers siblings far apart: core 0 has CPUs 0 and 4. */
#define SMT "pack:1 [numa] core:4 pu:2(indexes=0,4,1,5,2,6,3,7)"

struct node {
    hwloc_topology_t topology;
    struct core_share shares[MAX_RANKS];
    int ranks;
};

static void node_open(struct node *node, const char *machine)
{
    memset(node, 0, sizeof *node);
    assert_int_equal(hwloc_topology_init(&node->topology), 0);
    assert_int_equal(hwloc_topology_set_synthetic(node->topology, machine), 0);
    assert_int_equal(hwloc_topology_load(node->topology), 0);
}

static struct core_share *node_add_rank(struct node *node)
{
    struct core_share *share = &node->shares[node->ranks++];
    share->inherited = hwloc_bitmap_dup(hwloc_topology_get_topology_cpuset(node->topology));
    share->cpus = hwloc_bitmap_alloc();
    return share;
}

/* `masks` has a CPU list for each rank, or "*" for an unbound one, with spaces between. */
static void node_add_ranks(struct node *node, const char *masks)
{
    char copy[TEXT_SIZE], *rest = copy;
    snprintf(copy, sizeof copy, "%s", masks);
    for (char *mask; (mask = strsep(&rest, " "));) {
        struct core_share *share = node_add_rank(node);
        if (strcmp(mask, "*") != 0)
            assert_int_equal(hwloc_bitmap_list_sscanf(share->inherited, mask), 0);
    }
}

static void node_divide(struct node *node)
{
    struct prong_error err;
    assert_int_equal(core_share_divide(node->topology, node->shares, node->ranks, &err), 0);
}

static void node_close(struct node *node)
{
    for (int rank = 0; rank < node->ranks; rank++) {
        hwloc_bitmap_free(node->shares[rank].inherited);
        hwloc_bitmap_free(node->shares[rank].cpus);
    }
    hwloc_topology_destroy(node->topology);
}

static void append_cpus(char text[TEXT_SIZE], hwloc_const_bitmap_t cpus)
{
    size_t length = strlen(text);
    if (length > 0)
        text[length++] = ' ';
    hwloc_bitmap_list_snprintf(text + length, TEXT_SIZE - length, cpus);
}

static void expect_shares(const char *machine, const char *masks, const char *expected)
{
    struct node node;
    node_open(&node, machine);
    node_add_ranks(&node, masks);
    node_divide(&node);
    char text[TEXT_SIZE] = "";
    for (int rank = 0; rank < node.ranks; rank++)
        append_cpus(text, node.shares[rank].cpus);
    node_close(&node);
    assert_string_equal(text, expected);
}

static void expect_threads(const char *machine, const char *masks, struct cpu_limits limits,
                           const char *expected)
{
    struct node node;
    node_open(&node, machine);
    node_add_ranks(&node, masks);
    for (int rank = 0; rank < node.ranks; rank++)
        node.shares[rank].limits = limits;
    node_divide(&node);
    char text[TEXT_SIZE] = "";
    for (int rank = 0; rank < node.ranks; rank++)
        snprintf(text + strlen(text), 16, rank ? " %d" : "%d", node.shares[rank].auto_threads);
    node_close(&node);
    assert_string_equal(text, expected);
}

static void expect_workers(const char *machine, const char *share, int threads,
                           const char *expected)
{
    struct node node;
    node_open(&node, machine);
    node_add_ranks(&node, share);
    const struct core_share *rank = &node.shares[0];
    char text[TEXT_SIZE] = "";
    for (int worker = 0; worker < threads; worker++) {
        assert_int_equal(
            core_share_worker_cpus(node.topology, rank->inherited, threads, worker, rank->cpus), 0);
        append_cpus(text, rank->cpus);
    }
    node_close(&node);
    assert_string_equal(text, expected);
}

static int idle_cores(const char *machine, const char *masks, const char *usable_list,
                      struct cpu_limits limits)
{
    struct node node;
    node_open(&node, machine);
    node_add_ranks(&node, masks);
    for (int rank = 0; rank < node.ranks; rank++)
        node.shares[rank].limits = limits;
    node_divide(&node);
    hwloc_bitmap_t usable = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(usable, usable_list);
    int idle = core_share_idle_cores(node.topology, node.shares, node.ranks, usable);
    hwloc_bitmap_free(usable);
    node_close(&node);
    return idle;
}

static void equal_masks_are_cut_along_numa_nodes(void **state)
{
    (void)state;
    expect_shares(TWO_SOCKETS, "*", "0-7");
    expect_shares(TWO_SOCKETS, "* *", "0-3 4-7");
    expect_shares(TWO_SOCKETS, "* * *", "0-1 2-3 4-7");
    expect_shares(TWO_SOCKETS, "1-6 1-6 1-6 1-6", "1-2 3 4-5 6");
    expect_shares("pack:4 [numa] core:2 pu:1", "* * *", "0-1 2-3 4-7");
    expect_shares("pack:2 [numa] [numa] core:4 pu:1", "* * *", "0-1 2-3 4-7");
    expect_shares("pu:4", "* *", "0-1 2-3");
}

static void disjoint_masks_are_kept(void **state)
{
    (void)state;
    expect_shares(TWO_SOCKETS, "5 0-2 7", "5 0-2 7");
    expect_shares(SMT, "0 4 1,5", "0 4 1,5");
    expect_shares(TWO_SOCKETS, "0-3 4-7 0-3 4-7 0-3", "0-1 4-5 2 6-7 3");
}

static void overlapping_masks_are_shared_fairly(void **state)
{
    (void)state;
    expect_shares(TWO_SOCKETS, "0-5 2-7", "0-3 4-7");
    expect_shares(TWO_SOCKETS, "2-7 0-5", "4-7 0-3");
    expect_shares(TWO_SOCKETS, "* 0-3", "4-7 0-3");
    expect_shares(TWO_SOCKETS, "* 0", "1-7 0");
    expect_shares(TWO_SOCKETS, "0-2 0-1 0", "2 1 0");
}

static void cores_are_split_only_when_there_are_too_few(void **state)
{
    (void)state;
    expect_shares(SMT, "* * *", "0-1,4-5 2,6 3,7");
    expect_shares(SMT, "* * * * *", "0,4 1,5 2,6 3 7");
    expect_shares("pack:2 [numa] core:2 pu:1", "* * * * *", "0-1 0-1 0-1 2 3");
    expect_shares(TWO_SOCKETS, "0 1 0-1", "0 1 0-1");
}

static void auto_threads_respect_every_limit(void **state)
{
    (void)state;
    expect_threads(SMT, "* * *", (struct cpu_limits){0}, "4 2 2");
    expect_threads("core:2 pu:1", "* * * * *", (struct cpu_limits){0}, "1 1 1 1 1");
    expect_threads(TWO_SOCKETS, "* *", (struct cpu_limits){.per_rank = 3}, "3 3");
    expect_threads(TWO_SOCKETS, "* *", (struct cpu_limits){.per_node = 5}, "3 2");
    expect_threads(TWO_SOCKETS, "0 1-7", (struct cpu_limits){.quota = 6}, "1 5");
    expect_threads(TWO_SOCKETS, "* * *", (struct cpu_limits){.quota = 1}, "1 1 1");
}

static void ranks_in_different_cgroups_have_their_own_quota(void **state)
{
    (void)state;
    struct node node;
    node_open(&node, TWO_SOCKETS);
    node_add_rank(&node)->limits = (struct cpu_limits){.quota = 3, .quota_group = 1};
    node_add_rank(&node)->limits = (struct cpu_limits){.quota = 2, .quota_group = 2};
    node_divide(&node);
    assert_int_equal(node.shares[0].auto_threads, 3);
    assert_int_equal(node.shares[1].auto_threads, 2);
    node_close(&node);
}

static void workers_are_pinned_only_when_they_fill_the_share(void **state)
{
    (void)state;
    expect_workers(SMT, "*", 8, "0 1 2 3 4 5 6 7");
    expect_workers("core:2 pu:2", "*", 4, "0 2 1 3");
    expect_workers(SMT, "*", 5, "0,4 1,5 2,6 3,7 0-7");
    expect_workers(SMT, "*", 2, "0-7 0-7");
    expect_workers(TWO_SOCKETS, "*", 1, "0-7");
    expect_workers(TWO_SOCKETS, "*", 4, "0-3 4-7 0-3 4-7");
    expect_workers(TWO_SOCKETS, "2-3", 3, "2-3 2-3 2-3");
    expect_workers(TWO_SOCKETS, "2-3", 4, "2 3 2 3");
}

static void idle_cores_count_only_if_unbinding_would_help(void **state)
{
    (void)state;
    struct cpu_limits none = {0};
    assert_int_equal(idle_cores(TWO_SOCKETS, "0 1", "0-7", none), 6);
    assert_int_equal(idle_cores(SMT, "0,4", "0-7", none), 3);
    assert_int_equal(idle_cores(TWO_SOCKETS, "0 1", "0-1", none), 0);
    assert_int_equal(idle_cores(TWO_SOCKETS, "0", "1", none), 0);
    assert_int_equal(idle_cores(TWO_SOCKETS, "0-3", "0-7", none), 0);
    assert_int_equal(idle_cores(TWO_SOCKETS, "0 1", "0-7", (struct cpu_limits){.quota = 2}), 0);
    assert_int_equal(idle_cores(TWO_SOCKETS, "0 1", "0-7", (struct cpu_limits){.per_node = 2}), 0);
    assert_int_equal(idle_cores(TWO_SOCKETS, "0 1", "0-7", (struct cpu_limits){.per_rank = 1}), 0);
}

static void a_large_node_is_divided_evenly(void **state)
{
    (void)state;
    struct node node;
    node_open(&node, "pack:2 group:4 [numa] l3:4 core:8 pu:2");
    while (node.ranks < 128)
        node_add_rank(&node);
    node_divide(&node);
    for (int rank = 0; rank < node.ranks; rank++) {
        assert_int_equal(hwloc_bitmap_first(node.shares[rank].cpus), 4 * rank);
        assert_int_equal(node.shares[rank].auto_threads, 4);
    }
    node_close(&node);
}

static int random_below(uint64_t *seed, int bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int)((*seed >> 33) % (uint64_t)bound);
}

static void add_random_rank(struct node *node, uint64_t *seed, int cpus)
{
    hwloc_bitmap_t mask = node_add_rank(node)->inherited;
    int first = random_below(seed, cpus), kind = random_below(seed, 4);
    if (kind == 0) {
        hwloc_bitmap_copy(mask, node->shares[random_below(seed, node->ranks)].inherited);
    } else if (kind == 1) {
        hwloc_bitmap_zero(mask);
        hwloc_bitmap_set_range(mask, (unsigned)first, first + random_below(seed, cpus - first));
    } else if (kind == 2) {
        for (int cpu = 0; cpu < cpus; cpu++)
            if (cpu != first && random_below(seed, 2))
                hwloc_bitmap_clr(mask, (unsigned)cpu);
    }
}

/* Hall's theorem: each rank can have its own CPU if no k ranks are confined to fewer than k. */
static bool every_rank_can_have_a_cpu(const struct node *node)
{
    for (unsigned subset = 1; subset < 1U << node->ranks; subset++) {
        unsigned long cpus = 0;
        for (int rank = 0; rank < node->ranks; rank++)
            if (subset >> rank & 1)
                cpus |= hwloc_bitmap_to_ulong(node->shares[rank].inherited);
        if (__builtin_popcountl(cpus) < __builtin_popcount(subset))
            return false;
    }
    return true;
}

static void check_shares(const struct node *node)
{
    bool enough_cpus = every_rank_can_have_a_cpu(node);
    unsigned long inherited = 0, used = 0, owned = 0;
    for (const struct core_share *s = node->shares; s < node->shares + node->ranks; s++) {
        unsigned long cpus = hwloc_bitmap_to_ulong(s->cpus);
        assert_true(cpus != 0 && hwloc_bitmap_isincluded(s->cpus, s->inherited));
        assert_false(s->oversubscribed && enough_cpus);
        assert_int_equal(s->auto_threads, s->oversubscribed ? 1 : __builtin_popcountl(cpus));
        if (!s->oversubscribed) {
            assert_int_equal(owned & cpus, 0);
            owned |= cpus;
        }
        used |= cpus;
        inherited |= hwloc_bitmap_to_ulong(s->inherited);
    }
    assert_int_equal(used, inherited);
}

static void check_workers(const struct node *node, hwloc_const_bitmap_t share, int threads)
{
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    unsigned long covered = 0;
    for (int worker = 0; worker < threads; worker++) {
        assert_int_equal(core_share_worker_cpus(node->topology, share, threads, worker, cpus), 0);
        assert_true(!hwloc_bitmap_iszero(cpus) && hwloc_bitmap_isincluded(cpus, share));
        covered |= hwloc_bitmap_to_ulong(cpus);
    }
    hwloc_bitmap_free(cpus);
    /* Workers that left a CPU out would collide with another job's while that CPU stayed idle. */
    assert_int_equal(covered, hwloc_bitmap_to_ulong(share));
}

static void random_nodes_keep_the_invariants(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int trial = 0; trial < 2000; trial++) {
        int packages = 1 + random_below(&seed, 3);
        int cores = 1 + random_below(&seed, 5);
        int siblings = 1 + random_below(&seed, 4);
        char machine[64];
        snprintf(machine, sizeof machine, "pack:%d [numa] core:%d pu:%d", packages, cores,
                 siblings);
        struct node node;
        node_open(&node, machine);
        for (int ranks = 1 + random_below(&seed, 8); ranks > 0; ranks--)
            add_random_rank(&node, &seed, packages * cores * siblings);
        node_divide(&node);
        check_shares(&node);
        check_workers(&node, node.shares[0].cpus, node.shares[0].auto_threads);
        check_workers(&node, node.shares[0].cpus, 1 + random_below(&seed, 20));
        node_close(&node);
    }
}

int main(void)
{
    /* hwloc reloads its plugins for each topology unless another one is alive. */
    hwloc_topology_t keep_plugins;
    if (hwloc_topology_init(&keep_plugins) < 0)
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_masks_are_cut_along_numa_nodes),
        cmocka_unit_test(disjoint_masks_are_kept),
        cmocka_unit_test(overlapping_masks_are_shared_fairly),
        cmocka_unit_test(cores_are_split_only_when_there_are_too_few),
        cmocka_unit_test(auto_threads_respect_every_limit),
        cmocka_unit_test(ranks_in_different_cgroups_have_their_own_quota),
        cmocka_unit_test(workers_are_pinned_only_when_they_fill_the_share),
        cmocka_unit_test(idle_cores_count_only_if_unbinding_would_help),
        cmocka_unit_test(a_large_node_is_divided_evenly),
        cmocka_unit_test(random_nodes_keep_the_invariants),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    hwloc_topology_destroy(keep_plugins);
    return failures;
}
