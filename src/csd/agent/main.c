/* prong-csd: the program on the drive. It serves one rank over its standard input and output, and
 * ends when that input does. */
#include "io/decode/process_setup.h"
#include "src/base/files.h"
#include "src/base/thread.h"
#include "src/csd/agent/pool.h"
#include "src/csd/output_probe.h"
#include "src/engine/bind.h"
#include "src/engine/order.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    /* A broken network link gives no end of input, so the agent exits after this many times
     * csd.timeout with no message. The rank sends several in each. */
    MAX_SILENT_TIMEOUTS = 4,
    SECONDS_FOR_SETUP = 120,
    SECONDS_TO_EXIT = 5,
};

struct agent {
    struct channel channel;
    pthread_mutex_t send_lock;
    struct buffer setup_text, strings;
    struct job *job;
    struct dataset dataset;
    struct kernels kernels;
    struct spool spool;
    bool has_spool;
    struct agent_pool *pool;
};

/* Errors are ignored, because a broken link also shows as the end of the input. */
static void send_message(void *context, struct message message, const void *text)
{
    struct agent *agent = context;
    struct prong_error ignored;
    pthread_mutex_lock(&agent->send_lock);
    channel_send(&agent->channel, message, text, &ignored);
    pthread_mutex_unlock(&agent->send_lock);
}

static void report_failure(void *agent, const struct prong_error *err)
{
    send_message(
        agent,
        (struct message){.type = MESSAGE_FAILED, .text_bytes = (uint32_t)strlen(err->text) + 1},
        err->text);
}

/* Keeps the strings, since the job points into them. Returns their number. */
static int keep_strings(struct agent *agent, const char *text, size_t size, struct prong_error *err)
{
    if (buffer_append(&agent->setup_text, text, size, err) < 0)
        return -1;
    int count = 0;
    for (size_t at = 0; at < size; at += strlen(text + at) + 1, count++) {
        const char *string = (const char *)agent->setup_text.data + at;
        if (buffer_append(&agent->strings, (const void *)&string, sizeof string, err) < 0)
            return -1;
    }
    return count >= SETUP_STRINGS ? count : fail_with(err, "the rank's setup is incomplete");
}

static int open_pack(struct agent *agent, const char *path, uint64_t stamp, struct prong_error *err)
{
    struct buffer description = {0};
    struct dataset_settings packed = dataset_settings_of_pack(&agent->job->pipeline.dataset, path);
    int result = dataset_describe_pack(path, &description, err);
    if (result == 0)
        result = dataset_open(&agent->dataset, &packed, &description, err);
    buffer_free(&description);
    if (result == 0 && (!agent->dataset.pack || agent->dataset.index.source_stamp != stamp))
        return fail_with(err, "%s is not the pack that the rank made; remove it", path);
    /* As in `prong run`. A bus error in the mapping costs the rank only its CSD. */
    if (result == 0 && agent->job->plan.maps_pack && agent->job->epochs > 1)
        pack_map(agent->dataset.pack);
    return result;
}

/* Returns how many CPUs the threads may use. */
static int bind_to(const char *list, struct prong_error *err)
{
    cpu_set_t cpus;
    if (*list && csd_parse_cpus(list, &cpus, err) < 0)
        return fail_in(err, "csd.cpus");
    if (*list && sched_setaffinity(0, sizeof cpus, &cpus) < 0)
        return fail_errno(err, "run on the csd.cpus", list);
    return thread_cpu_count();
}

static int set_up(struct agent *agent, const struct message *message, const char *text,
                  struct prong_error *err)
{
    const struct setup *setup = &message->setup;
    int count = keep_strings(agent, text, message->text_bytes, err);
    if (count < 0)
        return -1;
    const char *const *strings = (const char *const *)agent->strings.data;
    agent->spool =
        (struct spool){.sample_bytes = setup->sample_bytes, .piece_samples = setup->piece_samples};
    if (path_format(agent->spool.folder, err, "%s", strings[SETUP_SPOOL]) < 0)
        return -1;
    if (!path_exists(agent->spool.folder))
        return fail_with(err,
                         "the drive has no %s; set csd.partition_on_drive to the drive's path of "
                         "csd.partition",
                         agent->spool.folder);
    agent->has_spool = true;

    struct attachments attachments;
    if (spool_read_attachments(agent->spool.folder, strings[SETUP_ATTACHMENTS], &attachments, err) <
        0)
        return -1;
    agent->job =
        job_parse_attached("the job", strings[SETUP_JOB], strlen(strings[SETUP_JOB]),
                           strings + SETUP_STRINGS, count - SETUP_STRINGS, attachments, err);
    if (!agent->job || kernels_from_environment(&agent->kernels, err) < 0)
        return -1;
    int cpus = bind_to(strings[SETUP_CPUS], err);
    if (cpus < 0 || open_pack(agent, strings[SETUP_PACK], setup->dataset_stamp, err) < 0 ||
        job_bind(agent->job, &agent->dataset, err) < 0)
        return -1;
    const struct pipeline *pipeline = &agent->job->pipeline;
    bool is_same_slot = setup->sample_bytes == (int64_t)pipeline->store.sample_bytes;
    /* The stamp can miss a changed image, and one in another bucket moves many others. */
    if (setup->buckets_hash != order_identity(pipeline).buckets ||
        (pipeline->store.sizes_vary && !is_same_slot))
        return fail_with(err, "the images in %s have other sizes than the dataset's; remove it",
                         strings[SETUP_PACK]);
    if (!is_same_slot || setup->piece_samples < 1 ||
        setup->piece_samples > MIN(agent->job->batch_size, MAX_PIECE_SAMPLES) ||
        setup->threads < 0 || setup->threads > MAX_THREADS)
        return fail_with(err, "the rank reads the job otherwise; build both from the same source");

    int threads = setup->threads ? setup->threads : cpus;
    struct agent_pool_config config = {.job = agent->job,
                                       .dataset = &agent->dataset,
                                       .kernels = &agent->kernels,
                                       .spool = &agent->spool,
                                       .threads = threads,
                                       .send = send_message,
                                       .report_failure = report_failure,
                                       .context = agent};
    agent->pool = agent_pool_start(&config, err);
    if (!agent->pool)
        return -1;
    struct message ready = {.type = MESSAGE_READY, .threads = threads};
    struct prong_error why = {0};
    if (*strings[SETUP_PROBE] && output_probe_answer(strings[SETUP_PROBE], &why) < 0)
        ready.text_bytes = (uint32_t)strlen(why.text) + 1;
    send_message(agent, ready, why.text);
    return 0;
}

static bool order_is_valid(const struct agent *agent, const struct shard_order *order)
{
    return order->epoch >= 0 && order->epoch < agent->job->epochs && order->count > 0 &&
           order->count <= agent->job->batch_size && order->first_position >= 0 &&
           order->first_position <=
               order_samples(&agent->job->pipeline, &agent->dataset) - order->count;
}

static int handle_message(struct agent *agent, const struct message *message, const char *text,
                          struct prong_error *err)
{
    if (message->type == MESSAGE_PING)
        return 0;
    if (message->type == MESSAGE_SETUP && !agent->pool)
        return set_up(agent, message, text, err);
    struct target target;
    bool has_target = message->type == MESSAGE_TARGET || message->text_bytes;
    if (has_target && target_parse(&target, text, message->text_bytes, err) < 0)
        return -1;
    if (message->type == MESSAGE_ORDER && agent->pool && order_is_valid(agent, &message->order))
        return agent_pool_order(agent->pool, &message->order, has_target ? &target : NULL, err);
    if (message->type == MESSAGE_TARGET && agent->pool)
        return agent_pool_set_target(agent->pool, message->order.number, &target, err);
    if (message->type != MESSAGE_RELEASE || !agent->pool)
        return fail_with(err, "the rank sent a message of type %u that makes no sense here",
                         message->type);
    agent_pool_release(agent->pool, message->order.number);
    return 0;
}

static int serve(struct agent *agent, int signals, struct prong_error *err)
{
    for (;;) {
        double timeout =
            agent->job ? agent->job->csd.timeout * MAX_SILENT_TIMEOUTS : SECONDS_FOR_SETUP;
        struct pollfd sources[] = {{.fd = agent->channel.in, .events = POLLIN},
                                   {.fd = signals, .events = POLLIN}};
        int ready = poll(sources, COUNT_OF(sources), (int)(timeout * 1000));
        if (ready < 0 && errno == EINTR)
            continue;
        if (ready < 0)
            return fail_errno(err, "wait for", "the rank");
        if (ready == 0)
            return fail_with(err, "heard nothing from the rank for %g s; raise csd.timeout",
                             timeout);
        if (sources[1].revents)
            return fail_with(err, "a signal told the agent to end");
        int result = channel_read(&agent->channel, err);
        if (result <= 0)
            return result;
        struct message message;
        for (const char *text; (result = channel_next(&agent->channel, &message, &text, err)) > 0;)
            if (handle_message(agent, &message, text, err) < 0)
                return -1;
        if (result < 0)
            return -1;
    }
}

/* Returns a descriptor that becomes readable when a signal asks the agent to exit. */
static int set_up_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* An agent that was stopped must wake to see that its rank has gone. */
    prctl(PR_SET_PDEATHSIG, SIGCONT);
    sigset_t exit_signals, inherited;
    sigemptyset(&exit_signals);
    sigaddset(&exit_signals, SIGHUP);
    sigaddset(&exit_signals, SIGINT);
    sigaddset(&exit_signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &exit_signals, &inherited);
    /* A rank starts its agent with SIGTERM blocked, to handle that signal itself. */
    if (sigismember(&inherited, SIGTERM))
        sigdelset(&exit_signals, SIGTERM);
    return signalfd(-1, &exit_signals, SFD_CLOEXEC);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        return puts(CSD_GREETING) < 0;
    if (argc > 1 || isatty(STDIN_FILENO)) {
        fputs("prong-csd makes samples on a computational storage device. It takes no arguments\n"
              "and no terminal: prong run starts it with the command in csd.launch.\n",
              stderr);
        return 2;
    }
    decoder_set_up_process();
    int signals = set_up_signals();
    struct prong_error err;
    struct agent agent = {.send_lock = PTHREAD_MUTEX_INITIALIZER};
    int result = channel_begin(&agent.channel, STDIN_FILENO, STDOUT_FILENO, &err);
    if (result == 0)
        result = channel_flush(&agent.channel, &err);
    if (result == 0)
        result = serve(&agent, signals, &err);

    /* Not even a thread that is stuck on the disk or the link may keep the agent alive. */
    alarm(SECONDS_TO_EXIT);
    if (result < 0)
        report_failure(&agent, &err);
    if (agent.has_spool)
        spool_remove_folder(agent.spool.folder);
    agent_pool_stop(agent.pool);
    dataset_close(&agent.dataset);
    job_free(agent.job);
    buffer_free(&agent.strings);
    buffer_free(&agent.setup_text);
    channel_end(&agent.channel);
    return result < 0;
}
