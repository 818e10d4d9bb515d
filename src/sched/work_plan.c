#include "src/sched/work_plan.h"

#include <stdlib.h>

int agenda_make(struct agenda *agenda, const struct schedule *schedule, const uint8_t *published,
                const struct buffer *orders, enum strategy strategy, struct prong_error *err)
{
    int64_t segments = schedule_segments(schedule), places = 0, epoch = -1;
    *agenda = (struct agenda){*schedule, strategy, .orders = orders};
    agenda->span = calloc((size_t)segments + 1, sizeof *agenda->span);
    agenda->first_span = calloc((size_t)segments + 1, sizeof *agenda->first_span);
    if (!agenda->span || !agenda->first_span)
        return fail_memory(err);
    bool by_epoch = strategy == STRATEGY_MTE || strategy == STRATEGY_WRR;
    for (int64_t segment = 0; segment < segments; segment++) {
        if (published[segment])
            continue;
        struct segment_place place = schedule_place(schedule, segment);
        if (!by_epoch || place.epoch != epoch)
            agenda->first_span[agenda->stretches++] = agenda->spans;
        agenda->span[agenda->spans++] =
            (struct agenda_span){segment, places, agenda->stretches - 1};
        agenda->samples += place.samples;
        places += place.shards;
        epoch = place.epoch;
    }
    agenda->span[agenda->spans] = (struct agenda_span){segments, places, agenda->stretches};
    agenda->first_span[agenda->stretches] = agenda->spans;
    return 0;
}

void agenda_free(struct agenda *agenda)
{
    free(agenda->span);
    free(agenda->first_span);
}

int64_t agenda_span_of(const struct agenda *agenda, int64_t place)
{
    int64_t low = 0, high = agenda->spans;
    while (low < high) {
        int64_t middle = (low + high + 1) / 2;
        if (agenda->span[middle].first_place <= place)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static const struct epoch_order *order_of(const struct agenda *agenda, int64_t span)
{
    int64_t epoch = agenda_segment(agenda, span).epoch;
    for (size_t at = 0; at < agenda->orders->size; at += epoch_order_bytes(&agenda->schedule)) {
        const struct epoch_order *order = (const struct epoch_order *)(agenda->orders->data + at);
        if (order->epoch == epoch)
            return order;
    }
    return NULL;
}

int64_t agenda_shard_for(const struct agenda *agenda, int64_t place)
{
    int64_t span = agenda_span_of(agenda, place);
    int64_t own = agenda_segment(agenda, span).first_position / agenda->schedule.batch_size +
                  place - agenda->span[span].first_place;
    const struct epoch_order *order = order_of(agenda, span);
    return order ? order->shards[own] : own;
}

bool agenda_order_is_free(const struct agenda *agenda, int64_t stretch)
{
    if (agenda->strategy != STRATEGY_WRR)
        return false;
    const struct epoch_order *order = order_of(agenda, agenda->first_span[stretch]);
    return !order || !order->is_fixed;
}

bool agenda_needs_list(const struct agenda *agenda, int64_t span)
{
    return agenda->strategy == STRATEGY_WRR || order_of(agenda, span);
}
