/* What a command exits with, and what the daemon answers to a request. */
#pragma once

/* systemd does not restart the service after EXIT_CONFIG, which is EX_CONFIG of sysexits.h. */
enum exit_status { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_CONFIG = 78 };
