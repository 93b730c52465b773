/* The bar with the time left that --available-now keeps under the log, on a terminal. */
#pragma once

#include "daemon/service/slot.h"

/* Before any pipeline runs. False when it would be drawn over the rows of a console sink, too. */
bool progress_bar_is_wanted(const struct pipeline_files *files);
void progress_bar_draw(const struct service *service, int64_t elapsed_us);
