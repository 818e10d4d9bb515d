#include "src/run/summary.h"

#include "src/base/numbers.h"
#include "src/base/text.h"

#include <math.h>

static const double min_seconds = 1, large_share = 0.25;

#define ADVISE(summary, ...) text_append((summary)->advice, sizeof(summary)->advice, __VA_ARGS__)

static void advise_on_trainers(struct summary *summary)
{
    /* With a margin of 10%. */
    int enough = (int)ceil(summary->ranks * (1 - summary->waiting_for_trainers) * 1.1);
    ADVISE(summary, "the trainers set the pace");
    if (enough < summary->ranks)
        ADVISE(summary, "; %d of the %d ranks would keep them fed", MAX(enough, 1), summary->ranks);
    else
        ADVISE(summary, ", so nothing here needs to be faster");
}

static void advise_on_writing(struct summary *summary)
{
    ADVISE(summary, "writing is the limit");
    if (!summary->is_uint8)
        ADVISE(summary,
               "; output.dtype: uint8 stages fewer bytes, and leaves normalize to the reader");
    else if (!summary->writes_directly && summary->is_local)
        ADVISE(summary, ", and each rank has one writer; set output.write to auto");
    else if (!summary->writes_directly && summary->threads > summary->ranks)
        ADVISE(summary, ", and each rank has one writer; start more ranks with fewer threads");
    else if (summary->is_local && !summary->has_recycled)
        ADVISE(summary,
               ", as every page is new; set output.window and leave output.recycle on, so that "
               "segments are recycled once no reader holds them, or use a faster file system");
    else
        ADVISE(summary, "; %suse a faster file system",
               summary->is_striped ? "raise output.stripe_count, or " : "");
}

static void advise_on_waits(struct summary *summary)
{
    if (summary->open_and_close > MAX(summary->write, large_share))
        ADVISE(summary, "opening, syncing and closing segments is the limit; raise "
                        "output.segment_samples in a new output, or use a faster file system");
    else if (summary->waiting_for_shards > summary->waiting_for_writer && summary->write < 0.5)
        ADVISE(summary, "workers wait for shards; look for a slow rank in samples_by_rank of "
                        "report.json, or raise batch_size or output.window");
    else
        advise_on_writing(summary);
}

static void advise_on_work(struct summary *summary)
{
    const char *pack = "make a pack with prong pack, or set dataset.cache";
    if (summary->worker_write > MAX(summary->read, MAX(summary->decode, summary->ops)))
        advise_on_writing(summary);
    else if (summary->read > MAX(summary->decode, summary->ops))
        ADVISE(summary, "reading is the limit; %s to a folder on each node's own disk",
               summary->is_packed ? "set dataset.cache" : pack);
    else if (summary->decode > summary->ops && !summary->is_packed)
        ADVISE(summary, "decoding is the limit; %s", pack);
    else
        ADVISE(summary, "the workers are the limit; add cores or ranks%s",
               summary->has_accelerator ? "" : ", or an accelerator");
}

/* Writers share the workers' cores, so it can be normal to wait for a core as long as to run. Reads
 * use little CPU, so where they take most of the time, more cores would not help. */
static bool lacks_cores(const struct summary *summary)
{
    return summary->without_core > MAX(1.5 * summary->running, 0.5) && summary->read < 0.5;
}

void summary_advise(struct summary *summary)
{
    summary->advice[0] = '\0';
    if (summary->seconds < min_seconds)
        return;
    if (summary->waiting_for_trainers > large_share)
        advise_on_trainers(summary);
    else if (lacks_cores(summary))
        ADVISE(summary,
               "threads had a core for only %.0f%% of the time that they wanted one; give the job "
               "cores of its own, or start fewer ranks or threads",
               100 * summary->running / (summary->running + summary->without_core));
    else if (summary->waiting_for_writer + summary->waiting_for_shards > large_share)
        advise_on_waits(summary);
    else
        advise_on_work(summary);
}
