#pragma once

/* Between releases it is the next one's number, with "-dev". */
#define WEIR_VERSION "0.2.0-dev"
