#include "connectors/delta/format.h"

#include "connectors/delta/snapshot.h"
#include "connectors/delta/stats.h"
#include "connectors/delta/vector.h"
#include "connectors/delta/write/stats_text.h"

const struct lake_format delta_format = {
    .list_files = delta_list_files,
    .load_vector = delta_vector_load,
    .bounds = delta_stats_bounds,
    .stats_text = delta_stats_text,
    .stats_with_vector = delta_stats_with_vector,
    .begin_vectors = delta_vectors_begin,
    .append_vector = delta_vector_append,
    .vector_name = delta_vector_name,
};
