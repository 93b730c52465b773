/* The bar with the time left that --available-now keeps under the log, on a terminal. */
#pragma once

#include "daemon/service/slot.h"

/* Call it before any pipeline runs. It is false off a terminal, and where the bar would cover a console sink's rows. */
bool progress_bar_is_wanted(const struct pipeline_files *files);
void progress_bar_draw(const struct service *service, int64_t elapsed_us);
