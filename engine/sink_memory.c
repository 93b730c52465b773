#include "engine/sink_memory.h"

#include "config/size_text.h"

char sink_wants_halves;

bool sink_check_file_list(size_t count, size_t bytes, struct error *err) {
    return bytes <= budget_share(1, SIZE_MAX) ||
           error_set(err, ERR_FATAL,
                     "the batch adds at least %zu files, and their list needs more than memory_limit (%s); raise that, "
                     "or partition by columns with fewer values",
                     count, size_text((int64_t)budget_limit(budget_current())).text);
}
