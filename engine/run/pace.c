#include "engine/run/pace.h"

#define LARGE_BATCH_US US_PER_SECOND
/*
 * Rows after a quiet time go at once whatever is owed, as when somebody drops files by hand. The passes for that are
 * counted, or a row every few seconds would never be spaced.
 */
#define QUIET_US (3 * US_PER_SECOND)
#define PASSES 5
#define PASS_RETURNS_US (10 * US_PER_MINUTE)
#define FEWEST_UNSPACED_BATCHES 10

void pace_charge(struct pace *pace, int64_t started_us, enum batch_size size, struct batch_cost cost) {
    if (size == BATCH_BACKLOG || !cost.files) return;
    int64_t price_us = size == BATCH_LARGE
                           ? LARGE_BATCH_US
                           : cost.files * PACE_FILE_US + (cost.rewritten_bytes >> 10) * PACE_MIB_US / 1024;
    pace->paid_us = MIN(MAX(pace->paid_us, started_us) + price_us, started_us + PACE_LONGEST_US + PACE_ALLOWANCE_US);
    pace->started_us = started_us;
    pace->last = cost;
}

void pace_note_unspaced(struct pace *pace, int64_t started_us, struct batch_cost cost) {
    int64_t passed_us = started_us - pace->unspaced_since_us;
    if (passed_us >= PACE_LONGEST_US) {
        /* After a longer gap they were a backlog that has ended. */
        if (passed_us < 2 * PACE_LONGEST_US && pace->unspaced_batches >= FEWEST_UNSPACED_BATCHES &&
            pace->unspaced_files * PACE_FILE_US > 2 * passed_us)
            pace->unspaced_files_a_day =
                pace->unspaced_files * (US_PER_DAY / US_PER_SECOND) / (passed_us / US_PER_SECOND);
        pace->unspaced_since_us = started_us;
        pace->unspaced_files = pace->unspaced_batches = 0;
    }
    pace->unspaced_files += cost.files;
    pace->unspaced_batches++;
}

static bool take_pass(struct pace *pace, int64_t now_us) {
    int64_t paid_us = MAX(pace->passes_paid_us, now_us) + PASS_RETURNS_US;
    if (paid_us > now_us + PASSES * PASS_RETURNS_US) return false;
    pace->passes_paid_us = paid_us;
    return true;
}

int64_t pace_wait_us(struct pace *pace, int64_t now_us, enum batch_size size, int64_t quiet_us) {
    int64_t due_us = pace->paid_us - PACE_ALLOWANCE_US;
    if (size == BATCH_LARGE) due_us = MIN(due_us, pace->started_us + LARGE_BATCH_US);
    if (size == BATCH_BACKLOG || due_us <= now_us || quiet_us >= PACE_LONGEST_US ||
        (quiet_us >= QUIET_US && take_pass(pace, now_us)))
        return 0;
    return due_us - now_us;
}

int64_t arrivals_note(struct arrivals *arrivals, int64_t now_us, bool has_data, int64_t amount) {
    int64_t quiet_us = has_data && arrivals->was_empty ? now_us - arrivals->last_us : 0;
    if (has_data && (!amount || amount != arrivals->amount)) arrivals->last_us = now_us;
    arrivals->amount = amount;
    arrivals->was_empty = !has_data;
    return quiet_us;
}
