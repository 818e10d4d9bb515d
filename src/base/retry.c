#include "src/base/retry.h"

#include "src/base/clock.h"
#include "src/base/numbers.h"
#include "src/base/text.h"

bool retry_after_pause(int *failures, struct prong_error *err)
{
    static const double pauses[] = {0.1, 0.4, 1.6};
    if (error_is_bad_image(err))
        return false;
    if (*failures < (int)COUNT_OF(pauses)) {
        clock_sleep(pauses[(*failures)++]);
        return true;
    }
    text_append(err->text, sizeof err->text,
                " (tried %d times); check the file and its storage, then run the same command "
                "again",
                *failures + 1);
    return false;
}
