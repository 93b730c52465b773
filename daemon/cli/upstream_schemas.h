/* For `weir check`: finds the schemas that pipelines are waiting for, so that their steps can be checked. */
#pragma once

#include "daemon/service/pipeline_files.h"

/*
 * Loads each such pipeline again. Its local sources are sampled, and a local Delta table that does not exist yet gets
 * the columns that its one writer among the files would give it. The pipelines are then fit only for checking.
 */
void infer_missing_schemas(struct pipeline_files *files);
