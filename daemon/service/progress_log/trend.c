#include "daemon/service/progress_log/trend.h"

static void end_minute(struct trend *trend) {
    trend->rises = trend->has_floor && trend->low > trend->floor ? trend->rises + 1 : 0;
    if (!trend->rises) {
        trend->from = trend->low;
        trend->from_us = trend->minute_us;
    }
    trend->floor = trend->low;
    trend->has_floor = true;
}

bool trend_add(struct trend *trend, struct trend_rule rule, int64_t value, int64_t now_us) {
    if (trend->minute_us && now_us - trend->minute_us < US_PER_MINUTE) {
        trend->low = MIN(trend->low, value);
        return false;
    }
    if (trend->minute_us) end_minute(trend);
    trend->minute_us = now_us;
    trend->low = value;
    if (trend->rises < rule.minutes || value <= trend->floor || value < rule.at_least || value / 2 < trend->warned_at)
        return false;
    trend->warned_at = value;
    return true;
}
