/* The messages between a rank and its agent. docs/csd.md describes the exchange.
 *
 * Each side starts with the line of CSD_GREETING. Messages follow: a `struct message`,
 * little-endian, and then `text_bytes` of strings that each end in a NUL. */
#ifndef PRONG_CSD_PROTOCOL_H
#define PRONG_CSD_PROTOCOL_H

#include "src/base/buffer.h"

/* The release is part of it, since the two sides must make the same pixels. */
#define CSD_GREETING "prong-csd " PRONG_VERSION " protocol 2"

enum message_type {
    /* From the rank. */
    MESSAGE_SETUP = 1,
    MESSAGE_ORDER,
    MESSAGE_RELEASE,
    MESSAGE_PING,
    /* From the agent. */
    MESSAGE_READY,
    MESSAGE_PIECE,
    MESSAGE_FAILED, /* with the reason as its text */
};

/* The strings of MESSAGE_SETUP. The job's --set arguments follow them. SETUP_ATTACHMENTS is the
 * `spool_attachments_hash` of the job's files, which are in the spool. */
enum { SETUP_PACK, SETUP_SPOOL, SETUP_CPUS, SETUP_ATTACHMENTS, SETUP_JOB, SETUP_STRINGS };

struct setup {
    uint64_t dataset_stamp;
    int64_t sample_bytes, piece_samples;
    int64_t threads; /* 0 for one on each CPU */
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
        struct shard_order order; /* for MESSAGE_RELEASE, only the number */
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
