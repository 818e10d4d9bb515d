#include "src/sched/device_share.h"

#include <string.h>

static bool sees(const struct device_share *share, const char *bus_id)
{
    for (int i = 0; i < share->count; i++)
        if (strcmp(share->visible[i].bus_id, bus_id) == 0)
            return true;
    return false;
}

static int count_users(const struct device_share *shares, int ranks, const char *bus_id)
{
    int users = 0;
    for (const struct device_share *share = shares; share < shares + ranks; share++)
        users += share->chosen >= 0 && strcmp(share->visible[share->chosen].bus_id, bus_id) == 0;
    return users;
}

/* The ranks that see a device, spread evenly over as many devices as `own` sees. */
static int fair_users(const struct device_share *shares, int ranks, const struct device_share *own)
{
    int rivals = 0;
    for (const struct device_share *share = shares; share < shares + ranks; share++)
        rivals += sees(share, own->visible[own->chosen].bus_id);
    return DIVIDE_UP(rivals, own->count);
}

/* Weighs nearness and the number of users, of which `nearness_first` says which decides. */
static void choose(struct device_share *shares, int ranks, struct device_share *own,
                   bool nearness_first)
{
    enum { ABOVE_ANY_NEARNESS = 101 };
    int best = -1, best_score = 0;
    for (int i = 0; i < own->count; i++) {
        int users = count_users(shares, ranks, own->visible[i].bus_id);
        int nearness = own->visible[i].nearness;
        int score =
            nearness_first ? nearness * ranks - users : nearness - users * ABOVE_ANY_NEARNESS;
        if (best < 0 || score > best_score) {
            best = i;
            best_score = score;
        }
    }
    own->chosen = best;
}

void device_share_divide(struct device_share *shares, int ranks)
{
    for (struct device_share *own = shares; own < shares + ranks; own++)
        own->chosen = -1;
    for (struct device_share *own = shares; own < shares + ranks; own++) {
        choose(shares, ranks, own, true);
        if (own->chosen >= 0 && count_users(shares, ranks, own->visible[own->chosen].bus_id) >
                                    fair_users(shares, ranks, own))
            own->chosen = -1;
    }
    /* Those who were turned away choose last, so that they displace nobody from a near device. */
    for (struct device_share *own = shares; own < shares + ranks; own++)
        if (own->chosen < 0)
            choose(shares, ranks, own, false);
}
