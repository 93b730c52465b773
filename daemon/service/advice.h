/*
 * The commands that messages recommend, each ready to be typed, with the steps that have to go with them. For example,
 * reading a source again doubles its rows unless the steps and sinks start over with it.
 */
#pragma once

#include "daemon/service/pipeline_files.h"

/*
 * Appends the error's remedy as more sentences, each after ". ". While a daemon goes on with an older version of the
 * pipeline, `running_in` is that daemon's state folder; otherwise it is NULL.
 */
void advice_append(struct buffer *out, const struct pipeline_file *file, const struct remedy *remedy,
                   const char *running_in);
/* Adds the error, with its remedy, to the file's diagnostics. Returns false. */
bool advice_diagnose(const struct pipeline_file *file, const struct error *err, const char *running_in);
/* Appends "`weir VERB NAME`", for a command that talks to the daemon on `state_dir`. */
void advice_append_request(struct buffer *out, const struct pipeline_file *file, const char *verb,
                           const char *state_dir);
