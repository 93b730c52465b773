/* For MODE=test, in which undefined behaviour traps: AddressSanitizer then reports the trap, with its stack. */

const char *__asan_default_options(void); /* NOLINT(bugprone-reserved-identifier): the sanitizer looks for this name. */
const char *__asan_default_options(void) { return "handle_sigill=1:handle_sigtrap=1"; }
