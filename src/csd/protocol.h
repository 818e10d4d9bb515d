/* The messages between a rank and its agent. docs/csd.md describes the exchange.
 *
 * Each side starts with the line of CSD_GREETING. Messages follow: a `struct message`,
 * little-endian, and then `text_bytes` that end in a NUL. They are strings, unless the type's
 * comment says otherwise. */
#ifndef PRONG_CSD_PROTOCOL_H
#define PRONG_CSD_PROTOCOL_H

#include "src/base/buffer.h"

/* The release is part of it, since the two sides must make the same pixels. */
#define CSD_GREETING "prong-csd " PRONG_VERSION " protocol 4"

enum message_type {
    /* From the rank. */
    MESSAGE_SETUP = 1,
    MESSAGE_ORDER, /* with a target (target.h), if the shard has one yet */
    MESSAGE_RELEASE,
    MESSAGE_PING,
    /* From the agent. */
    MESSAGE_READY,  /* with the reason, if it could not answer the probe */
    MESSAGE_PIECE,  /* with the piece's summary (target.h) if it is in the segment, not the spool */
    MESSAGE_FAILED, /* with the reason */
    /* From the rank: the target of a shard that was ordered without one. */
    MESSAGE_TARGET,
    /* From the agent: it has closed the target of a released shard, and will never open it again.
     * It wrote to none but the last `order.count` samples. */
    MESSAGE_CLOSED,
};

/* The strings of MESSAGE_SETUP. The job's --set arguments follow them. SETUP_ATTACHMENTS is the
 * `spool_attachments_hash` of the job's files, which are in the spool. SETUP_PROBE is the drive's
 * path of the probe (output_probe.h), or "". */
enum {
    SETUP_PACK,
    SETUP_SPOOL,
    SETUP_CPUS,
    SETUP_ATTACHMENTS,
    SETUP_PROBE,
    SETUP_JOB,
    SETUP_STRINGS
};

struct setup {
    uint64_t dataset_stamp;
    uint64_t buckets_hash; /* of `order_identity` */
    int64_t sample_bytes;
    int32_t piece_samples;
    int32_t threads; /* 0 for one on each CPU */
};

struct shard_order {
    int64_t number, epoch, first_position, count;
};

struct piece_report {
    int64_t order, piece, samples;
    int64_t nanoseconds; /* of one thread */
};

struct message {
    uint32_t type, text_bytes;
    union {
        struct setup setup;
        struct shard_order order; /* only MESSAGE_ORDER needs all of it */
        struct piece_report piece;
        int64_t threads; /* of MESSAGE_READY */
    };
};

/* One side's ends of the two streams. It does not own the descriptors, and blocks only if they
 * do. One thread may send while another receives. */
struct channel {
    int in, out;
    struct buffer inbox, outbox;
    size_t inbox_used;
    bool has_greeting;
};

/* Queues the greeting. */
int channel_begin(struct channel *channel, int in, int out, struct prong_error *err);
void channel_end(struct channel *channel);

/* Queues a message, and writes as much of the queue as the stream takes. */
int channel_send(struct channel *channel, struct message message, const void *text,
                 struct prong_error *err);
int channel_flush(struct channel *channel, struct prong_error *err);

/* Reads once. Returns 1, or 0 at the end of the stream, or -1. */
int channel_read(struct channel *channel, struct prong_error *err);

/* Returns 1 with the next whole message, 0 if there is none yet, or -1 if the other side does not
 * use this protocol. `*text` is valid until the next read. */
int channel_next(struct channel *channel, struct message *message, const char **text,
                 struct prong_error *err);

#endif
