/*
 * Text is ordered by its bytes. For numbers and times that is their own order only while all are written in one shape,
 * so a column that is text by inference, and that the pipeline puts in order, is watched as it is read.
 */
#pragma once

#include "engine/plan/plan.h"

struct text_order;

/* Sets the scan's `text_order`, if it has such a column. */
void text_order_watch(struct scan *scan, struct arena *arena);
/* Any thread. */
void text_order_note(struct text_order *order, const struct batch *batch);
/*
 * Adds what was noted since the last call to what the checkpoint has, and fails with ERR_DATA if the order of the text
 * is not that of its values.
 */
bool text_order_judge(const struct pipeline *pipeline, struct error *err);
