/* SQLite's memory, for checkpoints and users' databases alike. */
#pragma once

/* Has SQLite charge what it allocates to the thread's budget. Call it before any other use of SQLite. */
void sqlite_count_memory(void);
