/* Ranks with equal affinity masks form a group. First, a fair bipartite matching gives each group a
 * pool of cores, which matters only where masks partly overlap. Then each pool is split among the
 * group's ranks along NUMA boundaries. */
#include "src/sched/core_share.h"

#include "src/base/numbers.h"

#include <stdlib.h>

enum { NO_OWNER = -1 };

/* The unit of allocation: those CPUs of a core that the same ranks may use, or a single CPU. */
struct unit {
    hwloc_bitmap_t cpus;
    hwloc_obj_t first_cpu;
    int owner;
};

/* Consecutive units with the same nearest memory. */
struct domain {
    int first_unit;
    int units;
    int ranks;
};

struct rank_state {
    int group;    /* the lowest rank with the same mask */
    int position; /* where the mask lies on the machine: its first unit plus its last */
    bool visited;
    bool saturated;
};

struct division {
    hwloc_topology_t topology;
    struct core_share *shares;
    struct rank_state *states;
    int ranks;
    struct unit *units;
    int unit_count;
    int unit_capacity;
    struct domain *domains;
    hwloc_bitmap_t pool;
};

static hwloc_obj_t next_cpu(hwloc_topology_t topology, hwloc_const_bitmap_t set, hwloc_obj_t cpu)
{
    return hwloc_get_next_obj_inside_cpuset_by_type(topology, set, HWLOC_OBJ_PU, cpu);
}

/* Some virtual machines report no cores. */
static hwloc_obj_t core_of(hwloc_topology_t topology, hwloc_obj_t cpu)
{
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, cpu);
    return core ? core : cpu;
}

/* Identifies a NUMA domain by the object that its memory is attached to, because several NUMA nodes
 * (DRAM and HBM, say) can serve the same cores. */
static hwloc_obj_t domain_of(hwloc_obj_t object)
{
    while (object->parent && object->memory_arity == 0)
        object = object->parent;
    return object;
}

/* Iterates over the cores that have a CPU in `set`, starting from NULL. */
static hwloc_obj_t next_core(hwloc_topology_t topology, hwloc_const_bitmap_t set, hwloc_obj_t core)
{
    int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
    return hwloc_get_next_obj_covering_cpuset_by_depth(topology, set, depth, core);
}

static int count_cores(hwloc_topology_t topology, hwloc_const_bitmap_t set)
{
    int count = 0;
    for (hwloc_obj_t core = NULL; (core = next_core(topology, set, core));)
        count++;
    return count;
}

static bool may_use(const struct division *d, int rank, hwloc_obj_t cpu)
{
    return hwloc_bitmap_isset(d->shares[rank].inherited, cpu->os_index);
}

static bool belongs_to_unit(const struct division *d, const struct unit *unit, hwloc_obj_t cpu)
{
    if (core_of(d->topology, unit->first_cpu) != core_of(d->topology, cpu))
        return false;
    for (int rank = 0; rank < d->ranks; rank++)
        if (may_use(d, rank, cpu) != may_use(d, rank, unit->first_cpu))
            return false;
    return true;
}

/* Lists the units of `set` in the topology's order, in which neighbours share caches. */
static int list_units(struct division *d, hwloc_const_bitmap_t set, bool whole_cores)
{
    d->unit_count = 0;
    for (hwloc_obj_t cpu = NULL; (cpu = next_cpu(d->topology, set, cpu));) {
        if (!whole_cores || d->unit_count == 0 ||
            !belongs_to_unit(d, &d->units[d->unit_count - 1], cpu)) {
            struct unit *unit = &d->units[d->unit_count++];
            hwloc_bitmap_zero(unit->cpus);
            unit->first_cpu = cpu;
            unit->owner = NO_OWNER;
        }
        if (hwloc_bitmap_set(d->units[d->unit_count - 1].cpus, cpu->os_index) < 0)
            return -1;
    }
    return 0;
}

/* Finds `rank` one more unit along an augmenting path: a free unit, or one whose owner can take
 * another instead. */
static bool acquire_unit(struct division *d, int rank)
{
    d->states[rank].visited = true;
    for (int pass = 0; pass < 2; pass++) {
        for (struct unit *unit = d->units; unit < d->units + d->unit_count; unit++) {
            if (!may_use(d, rank, unit->first_cpu))
                continue;
            if (unit->owner == NO_OWNER ||
                (pass == 1 && !d->states[unit->owner].visited && acquire_unit(d, unit->owner))) {
                unit->owner = rank;
                return true;
            }
        }
    }
    return false;
}

/* Distributes the units round-robin, so that the smallest share is as large as it can be. Returns
 * whether every rank got one. */
static bool distribute_units(struct division *d)
{
    bool all_served = true;
    for (int rank = 0; rank < d->ranks; rank++)
        d->states[rank].saturated = false;
    for (int round = 0, unsaturated = d->ranks; unsaturated > 0; round++) {
        for (int rank = 0; rank < d->ranks; rank++) {
            if (d->states[rank].saturated)
                continue;
            for (int other = 0; other < d->ranks; other++)
                d->states[other].visited = d->states[other].saturated;
            if (!acquire_unit(d, rank)) {
                d->states[rank].saturated = true;
                all_served = all_served && round > 0;
                unsaturated--;
            }
        }
    }
    return all_served;
}

static bool lies_before(const struct rank_state *a, const struct rank_state *b)
{
    return a->position != b->position ? a->position < b->position : a->group < b->group;
}

/* Round-robin interleaves the groups. Swaps make each pool as contiguous as the masks allow. */
static void compact_pools(struct division *d)
{
    for (int rank = 0; rank < d->ranks; rank++) {
        int first = 0, last = d->unit_count - 1;
        while (first < last && !may_use(d, rank, d->units[first].first_cpu))
            first++;
        while (last > first && !may_use(d, rank, d->units[last].first_cpu))
            last--;
        d->states[rank].position = first + last;
    }
    struct unit *end = d->units + d->unit_count;
    for (bool swapped = true; swapped;) {
        swapped = false;
        for (struct unit *left = d->units; left < end; left++) {
            for (struct unit *right = left + 1; right < end; right++) {
                int owner = left->owner;
                if (lies_before(&d->states[right->owner], &d->states[owner]) &&
                    may_use(d, owner, right->first_cpu) &&
                    may_use(d, right->owner, left->first_cpu)) {
                    left->owner = right->owner;
                    right->owner = owner;
                    swapped = true;
                }
            }
        }
    }
}

/* Leaves each group's pool in the `cpus` of its lowest rank. */
static int make_pools(struct division *d)
{
    for (int rank = 0; rank < d->ranks; rank++) {
        int group = 0;
        while (!hwloc_bitmap_isequal(d->shares[group].inherited, d->shares[rank].inherited))
            group++;
        d->states[rank].group = group;
        hwloc_bitmap_zero(d->shares[rank].cpus);
        if (hwloc_bitmap_or(d->pool, d->pool, d->shares[rank].inherited) < 0)
            return -1;
    }
    if (list_units(d, d->pool, true) < 0)
        return -1;
    if (!distribute_units(d)) {
        if (list_units(d, d->pool, false) < 0)
            return -1;
        distribute_units(d);
    }
    compact_pools(d);
    for (int i = 0; i < d->unit_count; i++) {
        hwloc_bitmap_t pool = d->shares[d->states[d->units[i].owner].group].cpus;
        if (hwloc_bitmap_or(pool, pool, d->units[i].cpus) < 0)
            return -1;
    }
    return 0;
}

static int list_domains(struct division *d)
{
    int count = 0;
    for (int i = 0; i < d->unit_count; i++) {
        if (i == 0 || domain_of(d->units[i].first_cpu) != domain_of(d->units[i - 1].first_cpu))
            d->domains[count++] = (struct domain){.first_unit = i, .ranks = 1};
        d->domains[count - 1].units++;
    }
    return count;
}

/* Fits the domains to the ranks: with few ranks whole domains are merged, and with many each
 * further rank goes where it gets the most. Returns the new number of domains. */
static int assign_ranks_to_domains(struct domain *domains, int count, int ranks)
{
    if (ranks < count) {
        for (int rank = 0; rank < ranks; rank++) {
            const struct domain *last = &domains[(rank + 1) * count / ranks - 1];
            int first = domains[rank * count / ranks].first_unit;
            domains[rank] = (struct domain){
                .first_unit = first, .units = last->first_unit + last->units - first, .ranks = 1};
        }
        return ranks;
    }
    for (int rank = count; rank < ranks; rank++) {
        struct domain *best = domains;
        for (struct domain *other = domains + 1; other < domains + count; other++)
            if (other->units * (best->ranks + 1) > best->units * (other->ranks + 1))
                best = other;
        best->ranks++;
    }
    return count;
}

/* Gives `share` the `part`-th piece of a domain. Ranks that outnumber its CPUs all get the whole,
 * because the kernel balances them better than a fixed choice would. */
static int take_part(const struct division *d, const struct domain *domain, int part,
                     struct core_share *share)
{
    int first = 0, end = domain->units;
    share->oversubscribed = domain->ranks > domain->units;
    if (!share->oversubscribed) {
        /* Larger pieces come first, so that pairs of sibling CPUs stay together. */
        int size = domain->units / domain->ranks, larger = domain->units % domain->ranks;
        first = part * size + MIN(part, larger);
        end = first + size + (part < larger);
    }
    hwloc_bitmap_zero(share->cpus);
    for (int i = first; i < end; i++)
        if (hwloc_bitmap_or(share->cpus, share->cpus, d->units[domain->first_unit + i].cpus) < 0)
            return -1;
    return 0;
}

static int split_pool(struct division *d, int group)
{
    int members = 0;
    for (int rank = group; rank < d->ranks; rank++)
        members += d->states[rank].group == group;
    const struct core_share *leader = &d->shares[group];
    bool got_nothing = hwloc_bitmap_iszero(leader->cpus);
    if (hwloc_bitmap_copy(d->pool, got_nothing ? leader->inherited : leader->cpus) < 0 ||
        list_units(d, d->pool, true) < 0 ||
        (d->unit_count < members && list_units(d, d->pool, false) < 0))
        return -1;

    int domains = assign_ranks_to_domains(d->domains, list_domains(d), members);
    int rank = group;
    for (int i = 0; i < domains; i++) {
        for (int part = 0; part < d->domains[i].ranks; part++, rank++) {
            while (d->states[rank].group != group)
                rank++;
            if (take_part(d, &d->domains[i], part, &d->shares[rank]) < 0)
                return -1;
            d->shares[rank].oversubscribed |= got_nothing;
        }
    }
    return 0;
}

static bool below(int count, int limit)
{
    return limit <= 0 || count < limit;
}

static bool limits_allow_another_worker(const struct core_share *shares, int ranks, int rank)
{
    const struct cpu_limits *limits = &shares[rank].limits;
    int on_node = 0, in_quota_group = 0;
    for (int other = 0; other < ranks; other++) {
        on_node += shares[other].auto_threads;
        if (shares[other].limits.quota_group == limits->quota_group)
            in_quota_group += shares[other].auto_threads;
    }
    return below(shares[rank].auto_threads, limits->per_rank) && below(on_node, limits->per_node) &&
           below(in_quota_group, limits->quota);
}

/* Adds workers round-robin, so that ranks split a common limit evenly and use all of it. */
static void count_auto_threads(struct core_share *shares, int ranks)
{
    for (int rank = 0; rank < ranks; rank++)
        shares[rank].auto_threads = 1;
    for (bool added = true; added;) {
        added = false;
        for (int rank = 0; rank < ranks; rank++) {
            struct core_share *share = &shares[rank];
            if (!share->oversubscribed && share->auto_threads < hwloc_bitmap_weight(share->cpus) &&
                limits_allow_another_worker(shares, ranks, rank)) {
                share->auto_threads++;
                added = true;
            }
        }
    }
}

static int allocate_division(struct division *d)
{
    size_t cpus = (size_t)hwloc_get_nbobjs_by_type(d->topology, HWLOC_OBJ_PU);
    d->states = calloc((size_t)d->ranks, sizeof *d->states);
    d->units = calloc(cpus, sizeof *d->units);
    d->domains = calloc(cpus, sizeof *d->domains);
    d->pool = hwloc_bitmap_alloc();
    if (!d->states || !d->units || !d->domains || !d->pool)
        return -1;
    for (; (size_t)d->unit_capacity < cpus; d->unit_capacity++) {
        d->units[d->unit_capacity].cpus = hwloc_bitmap_alloc();
        if (!d->units[d->unit_capacity].cpus)
            return -1;
    }
    return 0;
}

static void free_division(struct division *d)
{
    for (int i = 0; i < d->unit_capacity; i++)
        hwloc_bitmap_free(d->units[i].cpus);
    hwloc_bitmap_free(d->pool);
    free(d->domains);
    free(d->units);
    free(d->states);
}

int core_share_divide(hwloc_topology_t topology, struct core_share *shares, int ranks,
                      struct prong_error *err)
{
    struct division d = {.topology = topology, .shares = shares, .ranks = ranks};
    bool failed = allocate_division(&d) < 0 || make_pools(&d) < 0;
    for (int rank = 0; rank < ranks && !failed; rank++)
        failed = d.states[rank].group == rank && split_pool(&d, rank) < 0;
    free_division(&d);
    if (failed)
        return fail_memory(err);
    count_auto_threads(shares, ranks);
    return 0;
}

static hwloc_obj_t nth_core(hwloc_topology_t topology, hwloc_const_bitmap_t set, int index)
{
    hwloc_obj_t core = next_core(topology, set, NULL);
    while (index-- > 0)
        core = next_core(topology, set, core);
    return core;
}

/* Counts the first CPU of every core, then the second of every core, and so on. */
static hwloc_obj_t nth_cpu_spread(hwloc_topology_t topology, hwloc_const_bitmap_t set, int index)
{
    for (int wanted = 0;; wanted++) {
        hwloc_obj_t core = NULL;
        int sibling = 0;
        for (hwloc_obj_t cpu = NULL; (cpu = next_cpu(topology, set, cpu));) {
            sibling = core_of(topology, cpu) == core ? sibling + 1 : 0;
            core = core_of(topology, cpu);
            if (sibling == wanted && index-- == 0)
                return cpu;
        }
    }
}

/* Gives each NUMA node of `set` one worker and spreads the others in proportion to the cores.
 * Returns the whole machine if there are fewer workers than NUMA nodes. */
static hwloc_obj_t domain_for_worker(hwloc_topology_t topology, hwloc_const_bitmap_t set,
                                     int workers, int worker)
{
    hwloc_obj_t domain = NULL, chosen = NULL;
    int domains = 0, cores = 0;
    for (hwloc_obj_t core = NULL; (core = next_core(topology, set, core)); cores++) {
        if (domain_of(core) != domain && domains++ == worker)
            chosen = domain_of(core);
        domain = domain_of(core);
    }
    if (workers < domains)
        return hwloc_get_root_obj(topology);
    if (chosen)
        return chosen;
    int64_t middle = 2 * (int64_t)(worker - domains) + 1, end = 2 * (int64_t)(workers - domains);
    return domain_of(nth_core(topology, set, (int)(middle * cores / end)));
}

/* Workers are pinned to CPUs, cores or NUMA nodes only where they cover all of them. A job that
 * chose some would choose the same ones as the next job on the node, and leave the others idle. */
int core_share_worker_cpus(hwloc_topology_t topology, hwloc_const_bitmap_t cpus, int threads,
                           int worker, hwloc_bitmap_t out)
{
    int cpu_count = hwloc_bitmap_weight(cpus), cores = count_cores(topology, cpus);
    if (cores == 0 || threads <= 0 || worker < 0 || worker >= threads)
        return hwloc_bitmap_copy(out, cpus);

    int on_own_core = threads >= cores && threads < cpu_count ? cores : 0;
    hwloc_obj_t target;
    if (threads % cpu_count == 0)
        target = nth_cpu_spread(topology, cpus, worker % cpu_count);
    else if (worker < on_own_core)
        target = nth_core(topology, cpus, worker);
    else
        target = domain_for_worker(topology, cpus, threads - on_own_core, worker - on_own_core);
    return hwloc_bitmap_and(out, cpus, target->cpuset);
}

int core_share_idle_cores(hwloc_topology_t topology, const struct core_share *shares, int ranks,
                          hwloc_const_bitmap_t usable)
{
    bool allowed = false;
    for (int rank = 0; rank < ranks; rank++) {
        if (count_cores(topology, shares[rank].inherited) > 1)
            return 0;
        allowed = allowed || limits_allow_another_worker(shares, ranks, rank);
    }
    /* Counts are compared, not sets: Open MPI 4 may bind outside its own affinity. */
    hwloc_const_bitmap_t machine = hwloc_topology_get_topology_cpuset(topology);
    int idle = count_cores(topology, usable);
    for (hwloc_obj_t core = NULL; (core = next_core(topology, machine, core));) {
        bool used = false;
        for (int rank = 0; rank < ranks && !used; rank++)
            used = hwloc_bitmap_intersects(shares[rank].inherited, core->cpuset);
        idle -= used;
    }
    return allowed && idle > 0 ? idle : 0;
}
