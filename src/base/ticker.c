#include "src/base/ticker.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void *ticker_main(void *argument)
{
    struct ticker *ticker = argument;
    struct pollfd stop = {.fd = ticker->stop, .events = POLLIN};
    for (int ready; (ready = poll(&stop, 1, ticker->milliseconds)) <= 0;)
        if (ready == 0)
            ticker->tick(ticker->context);
    return NULL;
}

int ticker_start(struct ticker *ticker, double seconds, void (*tick)(void *context), void *context,
                 struct prong_error *err)
{
    *ticker = (struct ticker){.tick = tick,
                              .context = context,
                              .milliseconds = (int)(seconds * 1000),
                              .stop = eventfd(0, EFD_CLOEXEC)};
    if (ticker->stop >= 0 && pthread_create(&ticker->thread, NULL, ticker_main, ticker) == 0)
        return 0;
    if (ticker->stop >= 0)
        close(ticker->stop);
    ticker->tick = NULL;
    return fail_with(err, "cannot start a thread; raise the limits on processes and open files");
}

void ticker_stop(struct ticker *ticker)
{
    if (!ticker->tick)
        return;
    eventfd_write(ticker->stop, 1);
    pthread_join(ticker->thread, NULL);
    close(ticker->stop);
    ticker->tick = NULL;
}
