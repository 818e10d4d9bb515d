/* The messages between a rank and its agent. An input is a byte of settings, and all that one side
 * sends after its greeting. Each message is parsed both as a target and as a summary. */
#include "src/base/hash.h"
#include "src/csd/target.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <unistd.h>

enum { SAMPLES = 2, VIEW_BYTES = 12, MAX_INPUT_BYTES = 4096 };

static struct store store = {.view_count = 1,
                             .view = {{.size = {2, 2}, .bytes = VIEW_BYTES}},
                             .bound = {{2, 2}, 4},
                             .tail_offset = VIEW_BYTES};
static const struct shard_order order = {.count = SAMPLES};

static void parse_summary(const char *text, size_t size)
{
    struct prong_error err = {0};
    struct piece *summary =
        summary_parse(text, size, &store, &order, (struct piece_range){.count = SAMPLES}, &err);
    if (!summary) {
        require_message(&err);
        return;
    }
    for (int i = 0; i < SAMPLES; i++)
        require(summary->info[i].metadata.position == i &&
                strlen(summary->info[i].bad_reason) < sizeof summary->info[i].bad_reason &&
                store_fits(&store, summary->info[i].size));
    size_t tails = SAMPLES * store_tail_bytes(&store);
    require(memcmp(summary_tails(summary, SAMPLES), text + size - 1 - tails, tails) == 0);
    free(summary);
}

static void parse_text(const char *text, size_t size)
{
    struct prong_error err = {0};
    struct target target;
    if (target_parse(&target, text, size, &err) < 0)
        require_message(&err);
    else
        require(target_message_bytes(&target) <= size);
    parse_summary(text, size);

    /* Again, padded to a summary's size and sealed, since no fuzzer finds a checksum. */
    size_t fixed = piece_info_bytes(SAMPLES) + SAMPLES * store_tail_bytes(&store) + 1;
    size_t bytes = MAX(size, fixed);
    struct piece *sealed = calloc(1, bytes);
    require(sealed);
    memcpy(sealed, text, size);
    sealed->objects_bytes = bytes - fixed;
    sealed->objects_hash = hash_bytes(summary_objects(sealed, SAMPLES), bytes - fixed);
    piece_seal(sealed, &order, SAMPLES);
    parse_summary((const char *)sealed, bytes);
    free(sealed);
}

/* Returns false once the channel has refused its input. */
static bool receive(struct channel *channel)
{
    struct prong_error err = {0};
    struct message message;
    const char *text;
    int got;
    require(channel_read(channel, &err) == 1);
    while ((got = channel_next(channel, &message, &text, &err)) > 0) {
        require(message.type >= MESSAGE_SETUP && message.type <= MESSAGE_CLOSED);
        require(strlen(text) < MAX(message.text_bytes, 1));
        parse_text(text, message.text_bytes);
    }
    if (got < 0)
        require_message(&err);
    return got == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct prong_error err = {0};
    struct channel channel;
    int ends[2];
    if (size < 1 || size > MAX_INPUT_BYTES)
        return 0;
    store.sizes_vary = data[0] & 32;
    store.size_offset = VIEW_BYTES + (data[0] & 1) * sizeof(struct stored_erasure);
    store.sample_bytes = store.size_offset + store.sizes_vary * sizeof(struct stored_size);
    size_t step = (size_t)16 << (data[0] >> 2 & 7);
    require(pipe2(ends, O_NONBLOCK) == 0 && channel_begin(&channel, ends[0], ends[1], &err) == 0);
    /* The channel hears its own greeting, unless the input is to stand for that too. */
    require(data[0] & 2 || channel_flush(&channel, &err) == 0);
    bool is_open = true;
    for (size_t at = 1; is_open && at < size; at += step) {
        require(write(ends[1], data + at, MIN(step, size - at)) > 0);
        is_open = receive(&channel);
    }
    channel_end(&channel);
    close(ends[0]);
    close(ends[1]);
    return 0;
}
