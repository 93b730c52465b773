#include "connectors/delta/format.h"

#include "connectors/delta/snapshot.h"
#include "connectors/delta/stats.h"
#include "connectors/delta/vector.h"
#include "connectors/delta/write/stats_text.h"

const struct lake_format delta_format = {delta_list_files, delta_vector_load, delta_stats_bounds, delta_stats_text};
