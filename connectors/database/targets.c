#include "connectors/database/targets.h"

#include "connectors/database/sql_text.h"

static bool create(struct database *db, struct arena *arena, const char *kind, const char *table,
                   const struct merge_shape *shape, struct error *err) {
    const struct field *fields = shape->schema->fields;
    struct buffer sql = {.arena = arena};
    buffer_printf(&sql, "CREATE %s %s (", kind, table);
    for (size_t i = 0; i < shape->schema->field_count; i++)
        buffer_printf(&sql, "%s%s %s", i ? ", " : "", sql_quote(arena, fields[i].name),
                      db->dialect->column_type(arena, fields[i].type));
    for (size_t i = 0; i < shape->key_count; i++)
        buffer_printf(&sql, "%s%s", i ? ", " : ", PRIMARY KEY (", sql_quote(arena, fields[shape->key[i]].name));
    buffer_append_text(&sql, shape->key_count ? "))" : ")");
    return database_run(db, buffer_text(&sql), err) || error_prefix(err, "cannot create the table %s", table);
}

static struct target target_as_created(struct arena *arena, const char *table, const struct type *schema) {
    struct target target = {table, schema, ARENA_ARRAY(arena, const char *, schema->field_count),
                            ARENA_ARRAY(arena, bool, schema->field_count)};
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct type *type = schema->fields[i].type;
        target.columns[i] = sql_quote(arena, schema->fields[i].name);
        target.is_array[i] = type->id == TYPE_ARRAY && !type_is_nested(type->fields[0].type);
    }
    return target;
}

bool target_make_temporary(struct database *db, struct arena *arena, const char *name, const struct type *schema,
                           struct target *target, struct error *err) {
    *target = target_as_created(arena, name, schema);
    target->is_temporary = true;
    return create(db, arena, "TEMPORARY TABLE", name, &(struct merge_shape){.schema = schema}, err);
}

static struct table_column *find_column(struct table_column *columns, size_t count, const char *name) {
    struct table_column *alike = NULL;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(columns[i].name, name) == 0) return &columns[i];
        if (!alike && name_equal(columns[i].name, name)) alike = &columns[i];
    }
    return alike;
}

static bool add_column(struct database *db, struct arena *arena, const struct table_wish *wish,
                       const struct field *field, struct error *err) {
    const char *sql = arena_printf(arena, "ALTER TABLE %s ADD COLUMN %s %s", wish->name.sql,
                                   sql_quote(arena, field->name), db->dialect->column_type(arena, field->type));
    if (!wish->adds_columns)
        return error_set(err, ERR_FATAL,
                         "the table %s has no column '%s'. Leave it out of the stream, set `merge_schema: true`, or "
                         "run: %s",
                         wish->name.sql, field->name, sql);
    report(db->context->reporter, REPORT_INFO, "adding the column '%s' to the table %s", field->name, wish->name.sql);
    return database_run(db, sql, err) || error_prefix(err, "cannot add the column '%s'", field->name);
}

bool target_prepare(struct database *db, struct arena *arena, const struct table_wish *wish, struct target *target,
                    struct error *err) {
    const struct dialect *dialect = db->dialect;
    const struct type *schema = wish->shape.schema;
    *target = target_as_created(arena, wish->name.sql, schema);
    struct table_column *columns = NULL;
    size_t count = 0;
    if (!dialect->describe_table(db, arena, wish->name, &columns, &count, err)) return false;
    if (!count && dialect->creation_sql &&
        !(database_run(db, dialect->creation_sql, err) &&
          dialect->describe_table(db, arena, wish->name, &columns, &count, err)))
        return false;
    if (!count) {
        if (!wish->is_ours) report(db->context->reporter, REPORT_INFO, "creating the table %s", wish->name.sql);
        return create(db, arena, "TABLE", wish->name.sql, &wish->shape, err);
    }

    for (size_t i = 0; i < schema->field_count; i++) {
        struct table_column *column = find_column(columns, count, schema->fields[i].name);
        if (!column && !add_column(db, arena, wish, &schema->fields[i], err)) return false;
        if (!column) continue;
        target->columns[i] = sql_quote(arena, column->name);
        target->is_array[i] = column->is_array && schema->fields[i].type->id == TYPE_ARRAY;
        column->required = false;
    }
    for (size_t i = 0; i < count; i++)
        if (columns[i].required)
            return error_set(err, ERR_FATAL,
                             "the table %s needs a value for '%s', which the stream does not have, so it would refuse "
                             "every row; add that column to the stream, or give it a default",
                             wish->name.sql, columns[i].name);
    return true;
}

bool target_load(struct database *db, const struct target *target, const struct batch *rows, struct error *err) {
    if (!db->dialect->load_begin(db, target, err)) return false;
    bool loaded = db->dialect->load_rows(db, target, rows, err);
    return db->dialect->load_end(db, !loaded, err) && loaded;
}
