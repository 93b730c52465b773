#include "daemon/cli/cases/case.h"

void case_fail(struct case_file *file, struct pos pos, const char *format, ...) {
    buffer_printf(&file->failures, "%s:%d:%d: %s", file->path, pos.line, pos.column, ARENA_FORMAT(file->arena, format));
}

void case_fail_with(struct case_file *file, struct diagnostics *diagnostics, const struct error *err) {
    file->interrupted |= err->kind == ERR_CANCELLED;
    if (err->pos.file) {
        diagnostics_clear(diagnostics);
        diagnose_error(diagnostics, err);
        diagnostics_render(diagnostics, &file->failures);
        return;
    }
    buffer_append_text(&file->failures, "the pipeline failed: ");
    diagnostics_redact(diagnostics, err->message, &file->failures);
    buffer_append_char(&file->failures, '\n');
}
