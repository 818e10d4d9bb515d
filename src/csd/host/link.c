#include "src/csd/host/link.h"

#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/engine/order.h"
#include "src/gpu/program.h"

#include <string.h>

enum { PINGS_PER_TIMEOUT = 4 };

static const double sleep_seconds = 0.001, seconds_to_exit = 2;

static int append_string(struct buffer *text, const char *string, struct prong_error *err)
{
    return buffer_append(text, string, strlen(string) + 1, err);
}

/* The emulated agent is the one beside this program, and so of the same build. */
static int find_emulated_agent(struct buffer *words, struct prong_error *err)
{
    char folder[PATH_MAX], path[PATH_MAX];
    if (program_folder(folder, err) < 0 || path_format(path, err, "%s/prong-csd", folder) < 0)
        return -1;
    if (!path_exists(path))
        return fail_with(err, "there is no %s; install it beside prong, or set csd.launch", path);
    return append_string(words, path, err) < 0 ? -1 : 1;
}

static int launch(struct link *link, const char *command, struct placeholders values,
                  struct prong_error *err)
{
    struct buffer words = {0};
    int count = command ? csd_split_command(command, values, &words, err)
                        : find_emulated_agent(&words, err);
    int result = count < 0 ? -1 : process_start(&link->process, (char *)words.data, count, err);
    buffer_free(&words);
    if (result < 0)
        return command ? fail_in(err, "csd.launch") : -1;
    return channel_begin(&link->channel, link->process.output, link->process.input, err);
}

/* Paths and the job are sent in a message, because ssh would pass arguments through a shell. */
static int send_setup(struct link *link, const struct job *job, const struct partition *partition,
                      const struct spool *spool, const char *probe, struct placeholders values,
                      struct prong_error *err)
{
    const struct csd_settings *csd = &job->csd;
    char cpus[PATH_MAX], hash[ATTACHMENTS_HASH_BYTES];
    spool_attachments_hash(&job->attachments, hash);
    const char *strings[SETUP_STRINGS] = {[SETUP_PACK] = partition->pack_on_drive,
                                          [SETUP_SPOOL] = partition->spool_on_drive,
                                          [SETUP_CPUS] = cpus,
                                          [SETUP_ATTACHMENTS] = hash,
                                          [SETUP_PROBE] = probe,
                                          [SETUP_JOB] = job->text};
    struct buffer text = {0};
    int result = csd_expand(csd->cpus ? csd->cpus : "", values, cpus, err);
    for (int i = 0; result == 0 && i < SETUP_STRINGS + job->assignment_count; i++)
        result = append_string(
            &text, i < SETUP_STRINGS ? strings[i] : job->assignments[i - SETUP_STRINGS], err);
    bool shares_host_cores = !csd->launch && !csd->cpus;
    struct setup setup = {.dataset_stamp = partition->stamp,
                          .buckets_hash = order_identity(&job->pipeline).buckets,
                          .sample_bytes = spool->sample_bytes,
                          .piece_samples = (int32_t)spool->piece_samples,
                          .threads =
                              !csd->threads && shares_host_cores ? 1 : (int32_t)csd->threads};
    if (result == 0)
        result = channel_send(&link->channel,
                              (struct message){.type = MESSAGE_SETUP,
                                               .text_bytes = (uint32_t)text.size,
                                               .setup = setup},
                              text.data, err);
    buffer_free(&text);
    return result;
}

/* Returns 1 with a message whose type has its bit in `expected`, 0 if there is none yet, or -1. */
static int receive(struct link *link, unsigned expected, struct message *message, const char **text,
                   struct prong_error *err)
{
    int got = channel_next(&link->channel, message, text, err);
    if (got == 0) {
        int is_open =
            channel_flush(&link->channel, err) < 0 ? -1 : channel_read(&link->channel, err);
        if (is_open <= 0)
            return is_open < 0 ? -1 : process_fail_ended(&link->process, err);
        got = channel_next(&link->channel, message, text, err);
    }
    if (got <= 0 || expected >> message->type & 1)
        return got;
    if (message->type == MESSAGE_FAILED)
        return fail_with(err, "the agent says: %.1500s", *text);
    return fail_with(err, "the agent sent a message of type %u out of turn; check csd.launch",
                     message->type);
}

int link_open(struct link *link, const struct job *job, const struct partition *partition,
              const struct spool *spool, const char *probe, struct placeholders values,
              struct prong_error *err)
{
    link->timeout = job->csd.timeout;
    if (launch(link, job->csd.launch, values, err) < 0 ||
        send_setup(link, job, partition, spool, probe, values, err) < 0)
        return -1;
    struct message ready;
    const char *text = "";
    int got;
    for (double deadline = clock_now() + link->timeout;
         (got = receive(link, 1u << MESSAGE_READY, &ready, &text, err)) == 0;
         clock_sleep(sleep_seconds))
        if (clock_now() > deadline)
            return fail_with(err,
                             "the agent was not ready within %g s; check that csd.launch needs no "
                             "password, or raise csd.timeout",
                             link->timeout);
    if (got < 0)
        return -1;
    link->threads = CLAMP(ready.threads, 1, MAX_THREADS);
    snprintf(link->why_unanswered, sizeof link->why_unanswered, "%s", text);
    return 0;
}

int link_send(struct link *link, enum message_type type, struct shard_order order,
              const struct target *target, struct prong_error *err)
{
    link->next_ping = clock_now() + link->timeout / PINGS_PER_TIMEOUT;
    struct message message = {
        .type = type, .text_bytes = target ? target_message_bytes(target) : 0, .order = order};
    return channel_send(&link->channel, message, target, err);
}

int link_poll(struct link *link, struct message *message, const char **text,
              struct prong_error *err)
{
    if (clock_now() > link->next_ping &&
        link_send(link, MESSAGE_PING, (struct shard_order){0}, NULL, err) < 0)
        return -1;
    return receive(link, 1u << MESSAGE_PIECE | 1u << MESSAGE_CLOSED, message, text, err);
}

void link_kill(struct link *link)
{
    process_stop(&link->process, 0);
}

void link_close(struct link *link)
{
    process_stop(&link->process, seconds_to_exit);
    process_reap(&link->process);
    channel_end(&link->channel);
}
