#include "daemon/service/progress_log/story.h"

#include "config/size_text.h"
#include "core/base/memory.h"
#include "daemon/service/log.h"
#include "daemon/service/progress_log/progress_log.h"
#include "daemon/service/progress_log/repeats.h"
#include "daemon/service/progress_log/trend.h"
#include "daemon/service/terminal.h"

#include <inttypes.h>
#include <pthread.h>

static const struct trend_rule lag_rule = {.minutes = 5, .at_least = 10};
static const struct trend_rule state_rule = {.minutes = 30, .at_least = 100000};

struct story {
    pthread_mutex_t lock;
    char *pipeline;
    struct progress_log progress;
    struct repeats repeats;
    int64_t batch_id;
    struct trend *trends; /* One for each source and then each stateful step; NULL before a run's first batch. */
};

struct story *story_new(const char *pipeline, bool finite) {
    struct story *story = mem_zalloc(sizeof *story);
    pthread_mutex_init(&story->lock, NULL);
    story->pipeline = mem_strdup(pipeline);
    story->progress.pipeline = story->repeats.pipeline = story->pipeline;
    /* A program that reads the JSON of a run that ends can count on an entry for each batch. */
    story->progress.sums_up = !log_shows(REPORT_DEBUG) && !(finite && log_is_json());
    return story;
}

void story_free(struct story *story) {
    for (size_t i = 0; i < REPEAT_KINDS; i++) mem_free(story->repeats.kinds[i].latest);
    arena_free(story->progress.arena);
    pthread_mutex_destroy(&story->lock);
    mem_free(story->trends);
    mem_free(story->pipeline);
    mem_free(story);
}

void story_opened(struct story *story, const char *checkpoint_id, const struct progress *last) {
    pthread_mutex_lock(&story->lock);
    progress_log_flush(&story->progress);
    progress_log_open(&story->progress, checkpoint_id);
    mem_free(story->trends);
    story->trends = NULL;
    if (last->state_keys)
        log_message(REPORT_INFO, story->pipeline, "restored state: %s, %s", count_text(last->state_keys, "keys").text,
                    size_text(last->state_bytes).text);
    pthread_mutex_unlock(&story->lock);
}

static int64_t minutes_of(const struct trend *trend, int64_t now_us) {
    return (now_us - trend->from_us) / US_PER_MINUTE;
}

static void follow_lag(const struct story *story, struct trend *trend, const struct source_progress *source,
                       int64_t now_us) {
    if (trend_add(trend, lag_rule, source->lag, now_us)) {
        log_message(
            REPORT_WARNING, story->pipeline,
            "source '%s' is falling behind: its lag has grown from %s to %s in %" PRId64
            " minutes; give weir more processors, raise the source's limit for a batch, or look for a slow sink",
            source->name, count_text(trend->from, NULL).text, count_text(source->lag, source->lag_unit).text,
            minutes_of(trend, now_us));
    } else if (trend->warned_at && source->lag == 0) {
        log_message(REPORT_INFO, story->pipeline, "source '%s' has caught up", source->name);
        *trend = (struct trend){0};
    }
}

static void follow_state(const struct story *story, struct trend *trend, const struct state_progress *state,
                         int64_t now_us) {
    if (!trend_add(trend, state_rule, state->keys, now_us)) return;
    log_message(REPORT_WARNING, story->pipeline,
                "the state of step '%s' keeps growing: from %s to %s (%s) in %" PRId64
                " minutes; unless its windows are that long, see that a watermark bounds it (`weir explain`) and "
                "that the watermark moves (`weir status`)",
                state->id, count_text(trend->from, NULL).text, count_text(state->keys, "keys").text,
                size_text(state->bytes).text, minutes_of(trend, now_us));
}

void story_progress(struct story *story, const struct progress *progress, int64_t now_us) {
    pthread_mutex_lock(&story->lock);
    story->batch_id = progress->batch_id;
    progress_log_add(&story->progress, progress, now_us);
    if (!story->trends)
        story->trends = mem_zalloc((progress->source_count + progress->state_count) * sizeof *story->trends);
    struct trend *trend = story->trends;
    for (size_t i = 0; i < progress->source_count; i++) follow_lag(story, trend++, &progress->sources[i], now_us);
    for (size_t i = 0; i < progress->state_count; i++) follow_state(story, trend++, &progress->states[i], now_us);
    pthread_mutex_unlock(&story->lock);
}

void story_message(struct story *story, enum report_level level, const char *message, int64_t now_us) {
    if (!log_shows(level)) return;
    pthread_mutex_lock(&story->lock);
    if (level == REPORT_ERROR || log_shows(REPORT_DEBUG))
        log_message(level, story->pipeline, "%s", message);
    else
        repeats_add(&story->repeats, level, message, story->batch_id, now_us);
    pthread_mutex_unlock(&story->lock);
}

void story_tick(struct story *story, int64_t now_us) {
    if (pthread_mutex_trylock(&story->lock) != 0) return;
    progress_log_tick(&story->progress, now_us);
    repeats_tick(&story->repeats, now_us);
    pthread_mutex_unlock(&story->lock);
}

void story_flush(struct story *story, int64_t now_us) {
    pthread_mutex_lock(&story->lock);
    progress_log_flush(&story->progress);
    repeats_flush(&story->repeats, now_us);
    pthread_mutex_unlock(&story->lock);
}
