#include "engine/run/text_order.h"

#include "core/base/memory.h"
#include "core/data/inferred_column.h"
#include "core/text/text_shape.h"
#include "core/text/utf8.h"
#include "engine/run/run.h"

#include <pthread.h>

#define PLAIN_NUMBER "0123456789.eE+-"

/* The shapes of a column's values. It is stored for each column, so it is part of the checkpoint's format. */
struct tally {
    int64_t numbers, times, plain;
    uint64_t shape;       /* Of `example`. */
    char example[56];     /* A number or a time, or empty. */
    char odd_example[56]; /* One of another shape, or empty. */
    char plain_example[56];
};

struct watched {
    const struct inferred_column *column;
    struct tally noted, whole;
};

struct text_order {
    pthread_mutex_t lock; /* Guards each `noted`. */
    struct watched *columns;
    size_t count;
};

static bool is_watched(const struct type *type) {
    return type->id == TYPE_STRING && type->inferred && type->inferred->is_ordered && !type->inferred->is_stated;
}

static void find_columns(struct text_order *order, const struct type *type, struct arena *arena) {
    if (is_watched(type)) ARENA_PUSH(arena, order->columns, order->count, (struct watched){type->inferred});
    for (size_t i = 0; i < type->field_count; i++) find_columns(order, type->fields[i].type, arena);
}

void text_order_watch(struct scan *scan, struct arena *arena) {
    struct text_order order = {.lock = PTHREAD_MUTEX_INITIALIZER};
    find_columns(&order, scan->op.schema, arena);
    scan->run->text_order = order.count ? arena_copy(arena, &order, sizeof(order)) : NULL;
}

static void keep_example(char example[static 56], struct str text) {
    *(char *)bytes_put(example, text.data, text.length <= 48 ? text.length : utf8_offset(text, 12)) = '\0';
}

static void add_shape(struct tally *tally, uint64_t shape, struct str text) {
    if (!*tally->example || (tally->shape == SHAPE_ANY && shape != SHAPE_ANY)) {
        tally->shape = shape;
        keep_example(tally->example, text);
    } else if (shape != tally->shape && shape != SHAPE_ANY && !*tally->odd_example) {
        keep_example(tally->odd_example, text);
    }
}

static void add_value(struct tally *tally, struct str text) {
    struct text_shape shape = text_shape_of(text);
    tally->numbers += shape.sort == TEXT_NUMBER;
    tally->times += shape.sort == TEXT_TIME;
    if (shape.sort == TEXT_PLAIN && !tally->plain++) keep_example(tally->plain_example, text);
    if (shape.sort >= TEXT_NUMBER) add_shape(tally, shape.shape, text);
}

static void add_tally(struct tally *sum, const struct tally *more) {
    sum->numbers += more->numbers;
    sum->times += more->times;
    if (!sum->plain) memcpy(sum->plain_example, more->plain_example, sizeof(sum->plain_example));
    sum->plain += more->plain;
    if (*more->example) add_shape(sum, more->shape, str_of(more->example));
    if (!*sum->odd_example) memcpy(sum->odd_example, more->odd_example, sizeof(sum->odd_example));
}

static void note_value(const struct inferred_column *wanted, struct tally *tally, const struct column *column,
                       uint32_t row) {
    if (!column->valid[row]) return;
    if (column->type->inferred == wanted) add_value(tally, column->str[row]);
    struct span span = column->type->layout == LAYOUT_SPAN ? column->spans[row] : (struct span){row, 1};
    for (size_t i = 0; i < column->type->field_count; i++)
        for (uint32_t j = 0; j < span.count; j++) note_value(wanted, tally, &column->children[i], span.start + j);
}

static bool holds(const struct type *type, const struct inferred_column *wanted) {
    bool found = type->inferred == wanted;
    for (size_t i = 0; i < type->field_count && !found; i++) found = holds(type->fields[i].type, wanted);
    return found;
}

static void note_column(const struct inferred_column *wanted, struct tally *tally, const struct column *column,
                        struct selection rows) {
    if (!column || !holds(column->type, wanted)) return;
    if (column->type->id != TYPE_STRUCT)
        FOR_EACH_ROW (row, rows) note_value(wanted, tally, column, row);
    for (size_t i = 0; column->type->id == TYPE_STRUCT && i < column->type->field_count; i++)
        note_column(wanted, tally, &column->children[i], rows);
}

void text_order_note(struct text_order *order, const struct batch *batch) {
    for (struct watched *watched = order->columns; watched < order->columns + order->count; watched++) {
        struct tally tally = {0};
        for (size_t i = 0; i < batch->schema->field_count; i++)
            note_column(watched->column, &tally, batch->columns[i], batch->selection);
        pthread_mutex_lock(&order->lock);
        add_tally(&watched->noted, &tally);
        pthread_mutex_unlock(&order->lock);
    }
}

/* A table is read anew at each start, so it stores nothing. */
static bool add_noted(const struct scan *scan, struct watched *watched, struct error *err) {
    struct tally noted = watched->noted;
    watched->noted = (struct tally){0};
    AUTO_BUFFER struct buffer key = {0}, stored = {0};
    buffer_printf(&key, "order of %s", watched->column->path);
    bool found = false;
    if (!scan->op.is_table && !kv_get(scan->op.run->records, buffer_str(&key), &stored, &found, err)) return false;
    if (found && stored.length == sizeof(watched->whole)) memcpy(&watched->whole, stored.data, stored.length);
    add_tally(&watched->whole, &noted);
    return scan->op.is_table || !(noted.numbers + noted.times + noted.plain) ||
           kv_put(scan->op.run->records, buffer_str(&key), (struct str){(const char *)&watched->whole, sizeof(noted)},
                  err);
}

static const struct tally *tally_of(const struct plan *plan, const struct inferred_column *column) {
    for (size_t i = 0; i < plan->op_count; i++) {
        const struct op *op = plan->ops[i];
        const struct text_order *order = op->type == &scan_type ? ((const struct scan *)op)->run->text_order : NULL;
        for (size_t j = 0; order && j < order->count; j++)
            if (order->columns[j].column == column) return &order->columns[j].whole;
    }
    return NULL;
}

static bool judge(const struct plan *plan, const struct scan *scan, const struct watched *watched, struct error *err) {
    const struct inferred_column *column = watched->column;
    struct tally all = watched->whole;
    for (size_t i = 0; i < column->peer_count; i++) {
        const struct tally *theirs = tally_of(plan, column->peers[i]);
        if (theirs) add_tally(&all, theirs);
    }
    if (all.numbers + all.times <= all.plain) return true;
    for (size_t i = 0; i < column->compared_literal_count; i++) {
        struct text_shape shape = text_shape_of(column->compared_literals[i]);
        /* Only literals of the column's own sort count, so a year such as '2026' may be compared with times. */
        if (shape.sort == (all.times ? TEXT_TIME : TEXT_NUMBER))
            add_shape(&all, shape.shape, column->compared_literals[i]);
    }
    const char *odd = *all.odd_example ? all.odd_example : all.plain_example;
    if (!*odd && all.shape != SHAPE_NONE) return true;

    bool are_times = all.times > all.numbers;
    bool are_figures = !are_times && (all.example[strspn(all.example, PLAIN_NUMBER)] ||
                                      all.odd_example[strspn(all.odd_example, PLAIN_NUMBER)]);
    AUTO_FREE char *remedy =
        are_figures
            ? mem_strdup("make a number of it in a step, with replace and CAST")
            : mem_printf("add `schema_hints: %s %s`%s", column->path, are_times ? "TIMESTAMP" : "DECIMAL(38,18)",
                         are_times && all.shape == SHAPE_NONE ? " with a timestamp_format" : "");
    error_at(err, column->ordered_at,
             "this puts '%s' of %s '%s' in order as text, but it holds %s, and such as '%s'%s%s%s are not in order as "
             "text. Nothing of this batch was written; %s, or hint `%s STRING` for the order of text",
             column->path, scan->op.is_table ? "table" : "source", scan->name, are_times ? "times" : "numbers",
             all.example, *odd ? " and '" : "", odd, *odd ? "'" : "", remedy, column->path);
    err->kind = ERR_DATA;
    return false;
}

static bool for_each_watched(const struct plan *plan, bool judges, struct error *err) {
    for (size_t i = 0; i < plan->op_count; i++) {
        const struct scan *scan = plan->ops[i]->type == &scan_type ? (const struct scan *)plan->ops[i] : NULL;
        for (size_t j = 0; scan && scan->run->text_order && j < scan->run->text_order->count; j++) {
            struct watched *watched = &scan->run->text_order->columns[j];
            if (!(judges ? judge(plan, scan, watched, err) : add_noted(scan, watched, err))) return false;
        }
    }
    return true;
}

bool text_order_judge(const struct pipeline *pipeline, struct error *err) {
    return for_each_watched(pipeline->plan, false, err) && for_each_watched(pipeline->plan, true, err);
}
