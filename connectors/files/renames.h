/*
 * Recognises a file that was read under another name, where no event reported the rename: weir was stopped, the folder
 * is only listed, or a whole subfolder moved. Also one that left long ago and has been restored.
 */
#pragma once

#include "connectors/files/folder.h"

/*
 * Sets `*may_apply` unless renames_follow would find nothing. It is asked when a file is found, since a read of the
 * checkpoint while a batch is planned would wait for the one before to commit.
 */
bool renames_may_apply(struct kv kv, const char *name, struct stamp stamp, bool *may_apply, struct error *err);
/*
 * Sets `*renamed` if the local file `name`, open as `fd`, was read as it is now under a name that it has left. Its
 * record has then moved to `name`, and the old name is free for new data. The same holds for a file that is back under
 * its own name.
 */
bool renames_follow(struct kv kv, const struct folder *folder, const char *name, int fd, struct stamp stamp,
                    bool *renamed, struct error *err);
