/* `_symlink_format_manifest/`: each partition's live files, for Athena, Presto and others that cannot read the log. */
#pragma once

#include "connectors/delta/snapshot.h"

/*
 * Brings the manifests up to the end of the log, if the table asks for them. Each commit does so; a writer that may
 * have died after its commit calls it when it starts.
 */
bool delta_manifest_update(const struct delta_snapshot *snapshot, struct error *err);
