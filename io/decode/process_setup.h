/* For a program's main, before it starts threads. It is no part of libprong, which must leave its
 * host's process alone. */
#ifndef PRONG_IO_DECODE_PROCESS_SETUP_H
#define PRONG_IO_DECODE_PROCESS_SETUP_H

/* Covers the two things that the decoders can control only for a whole process:
 * - libtiff decodes old-style JPEG with a decompressor that it keeps private. With libjpeg-turbo's
 *   SIMD on, a corrupt file of that kind gives other pixels on another processor.
 * - libtiff before 4.5 has only global message handlers. Without them it prints its messages, and
 *   the reason for a bad TIFF lacks the detail. */
void decoder_set_up_process(void);

#endif
