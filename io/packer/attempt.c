#include "io/packer/attempt.h"

#include "io/pack/part.h"
#include "io/packer/dropped_images.h"
#include "io/packer/old_parts.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/stop.h"
#include "src/base/text.h"

#include <unistd.h>

static const double lease_sleep_seconds = 0.1;

static struct lease_owner owner_of(const struct logger *log)
{
    return (struct lease_owner){.log = log, .command = "prong pack"};
}

struct lease *pack_take_folder(const char *folder, const struct logger *log,
                               struct prong_error *err)
{
    static const char *const leftovers[] = {PACK_UNFINISHED PARTIAL_SUFFIX, NULL};
    /* The index is written before the unfinished index is removed, so checking in this order never
     * misses a pack. */
    if (!folder_contains(folder, PACK_UNFINISHED) && !folder_contains(folder, PACK_INDEX) &&
        folder_check_unused(folder, leftovers, err) < 0)
        return NULL;
    return lease_take(folder, owner_of(log), err);
}

static int wait_for_lease(struct pack_attempt *attempt, struct prong_error *err)
{
    const struct logger *log = attempt->planner.log;
    int taken = lease_try(attempt->planner.folder, owner_of(log), &attempt->own_lease, err);
    if (taken == 0)
        log_write(log, attempt->waiting_level, "waiting for another job to finish the pack: %s",
                  err->text);
    while (taken == 0) {
        clock_sleep(lease_sleep_seconds);
        if (stop_check(err) < 0)
            return -1;
        taken = lease_try(attempt->planner.folder, owner_of(log), &attempt->own_lease, err);
    }
    if (taken > 0) {
        attempt->lease_token = lease_token(attempt->own_lease);
        return 0;
    }
    if (!stop_is_requested())
        text_append(err->text, sizeof err->text,
                    "; there is no finished pack of this dataset, so choose a folder that you may "
                    "write, or have its owner run the job first");
    return -1;
}

/* Containers and packs are checked at each read. Loose files are compared before and after. */
static bool needs_source_check(const struct pack_attempt *attempt)
{
    return dataset_has_loose_files(attempt->planner.dataset) && attempt->planner.plan.missing_count;
}

/* Another node may have its own copy of the files, with other times. */
static int take_stamp_at_start(struct pack_attempt *attempt, struct prong_error *err)
{
    attempt->stamp_at_start = attempt->planner.stamps.source;
    return needs_source_check(attempt) && attempt->has_remote_stamps
               ? dataset_stamp(attempt->planner.dataset, &attempt->stamp_at_start, err)
               : 0;
}

/* A cached pack has one generation, and whoever only reads it has no lease. */
static void remove_other_generations(const struct pack_planner *planner)
{
    if (!planner->is_cached)
        pack_remove_other_generations(planner->folder, planner->index.generation, planner->log);
}

int pack_attempt_begin(struct pack_attempt *attempt, struct prong_error *err)
{
    struct pack_planner *planner = &attempt->planner;
    if (pack_planner_survey(planner, err) < 0)
        return -1;
    /* Whoever had the lease may have finished the pack. */
    if (planner->is_cached && !planner->plan.is_complete &&
        (wait_for_lease(attempt, err) < 0 || pack_planner_survey(planner, err) < 0))
        return -1;
    if (planner->plan.is_complete) {
        remove_other_generations(planner);
        return 0;
    }
    if (pack_check_none_dropped(planner, err) < 0 || take_stamp_at_start(attempt, err) < 0 ||
        lease_check(attempt->planner.folder, attempt->lease_token, err) < 0)
        return -1;
    if (pack_planner_begin(planner, err) < 0)
        return -1;
    int64_t kept = planner->index.catalog.count - planner->plan.missing_samples;
    if (kept)
        log_info(planner->log, "going on with %s, which already holds %lld images", planner->folder,
                 (long long)kept);
    return 0;
}

static int check_source(const struct pack_attempt *attempt, struct prong_error *err)
{
    struct dataset_stamps now;
    if (dataset_take_stamps(attempt->planner.dataset, &now, err) < 0)
        return -1;
    if (now.source == attempt->stamp_at_start && now.content == attempt->planner.stamps.content)
        return 0;
    /* The parts would be taken for the old files' if those were put back. */
    if (lease_check(attempt->planner.folder, attempt->lease_token, err) < 0)
        return -1;
    pack_remove_parts(attempt->planner.parts_folder, 0);
    return fail_with(err,
                     "files of %s changed while they were being packed, or differ between nodes; "
                     "wait until nothing writes to them, and run the same command again",
                     attempt->planner.dataset->path);
}

int pack_attempt_collect(struct pack_attempt *attempt, struct prong_error *err)
{
    struct pack_planner *planner = &attempt->planner;
    struct pack_entry *entries = (struct pack_entry *)planner->entries.data;
    if ((needs_source_check(attempt) && check_source(attempt, err) < 0) ||
        lease_check(attempt->planner.folder, attempt->lease_token, err) < 0)
        return -1;
    for (int64_t i = 0; i < planner->plan.missing_count; i++)
        if (part_read_entries(planner->parts_folder, &planner->index, planner->plan.missing[i],
                              entries, err) < 0)
            return -1;
    /* An earlier attempt may have left more parts. */
    pack_remove_parts(attempt->planner.parts_folder, pack_index_parts(&planner->index));
    planner->index.entries = entries;
    return pack_check_none_dropped(planner, err);
}

int pack_attempt_publish(const struct pack_attempt *attempt, struct prong_error *err)
{
    const struct pack_planner *planner = &attempt->planner;
    if (pack_index_save(&planner->index, planner->index_path, err) < 0)
        return -1;
    unlink(planner->unfinished_path);
    remove_other_generations(planner);
    return 0;
}

static void report_reuse(const struct pack_planner *planner, int64_t reused, int64_t records)
{
    int64_t before = planner->plan.earlier.count, now = planner->index.catalog.count;
    if (reused || planner->is_update)
        log_info(planner->log, "reused %lld of the %lld images from the earlier pack",
                 (long long)reused, (long long)records);
    if (planner->is_update && now < before)
        log_warning(planner->log, "%s had %lld samples and now has %lld, as its source does",
                    planner->folder, (long long)before, (long long)now);
}

void pack_attempt_summarize(const struct pack_attempt *attempt, int64_t reused, double seconds)
{
    const struct pack_planner *planner = &attempt->planner;
    int64_t kinds[RECORD_KIND_COUNT] = {0}, rows = planner->index.catalog.count;
    int64_t count = 0, oriented = 0;
    double bytes = 0;
    for (const struct pack_entry *entry = planner->index.entries;
         entry < planner->index.entries + rows; entry++) {
        if (entry->kind == PACK_KIND_SHARED)
            continue;
        count++;
        kinds[entry->kind]++;
        oriented += entry->orientation > ORIENTATION_UPRIGHT;
        bytes += entry->size;
    }
    int64_t raw = kinds[RECORD_RAW_GREY] + kinds[RECORD_RAW_RGB];
    if (planner->dataset->array_rows)
        log_info(planner->log, "packed the arrays of %lld samples into %s in %.1f s: %.1f MB",
                 (long long)count, planner->folder, seconds, bytes / 1e6);
    else
        log_info(
            planner->log,
            "packed %lld images into %s in %.1f s: %.1f MB (tiled: %lld, raw: %lld, as they were: "
            "%lld, bad: %lld)",
            (long long)count, planner->folder, seconds, bytes / 1e6,
            (long long)(count - raw - kinds[RECORD_ORIGINAL] - kinds[RECORD_BAD]), (long long)raw,
            (long long)kinds[RECORD_ORIGINAL], (long long)kinds[RECORD_BAD]);
    report_reuse(planner, reused, count);
    if (count < rows)
        log_info(planner->log, "%lld more rows repeat an image, which is stored once",
                 (long long)(rows - count));
    if (oriented)
        log_info(planner->log, "images with an EXIF orientation: %lld", (long long)oriented);
}

void pack_attempt_end(struct pack_attempt *attempt)
{
    lease_release(attempt->own_lease);
    buffer_free(&attempt->planner.entries);
    buffer_free(&attempt->planner.notes);
}
