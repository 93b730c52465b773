#include "connectors/common/database/targets.h"

#include "connectors/common/database/sql_text.h"

static const char *create_sql(const struct database *db, struct arena *arena, const char *kind, const char *table,
                              const struct merge_shape *shape) {
    const struct field *fields = shape->schema->fields;
    struct buffer sql = {.arena = arena};
    buffer_printf(&sql, "CREATE %s %s (", kind, table);
    for (size_t i = 0; i < shape->schema->field_count; i++)
        buffer_printf(&sql, "%s%s %s", i ? ", " : "", sql_quote(arena, fields[i].name),
                      db->dialect->column_type(arena, fields[i].type));
    for (size_t i = 0; i < shape->key_count; i++)
        buffer_printf(&sql, "%s%s", i ? ", " : ", PRIMARY KEY (", sql_quote(arena, fields[shape->key[i]].name));
    buffer_append_text(&sql, shape->key_count ? "))" : ")");
    return buffer_text(&sql);
}

static bool create(struct database *db, struct arena *arena, const struct table_spec *spec, struct error *err) {
    const char *table = spec->name.sql, *sql = create_sql(db, arena, "TABLE", table, &spec->shape);
    const char *clause = spec->is_replaced ? db->dialect->replaceable_clause : NULL;
    if (spec->had_output && !spec->is_replaced)
        report(db->context->reporter, REPORT_WARNING,
               "the table %s is gone from %s, so it is created again, without the rows of earlier batches. To get them "
               "back, copy them in from a backup; or, if the sources still have them, stop the pipeline, empty its "
               "outputs and start it over with `weir reset FILE --all`",
               table, database_name(db, arena));
    else if (!spec->is_internal)
        report(db->context->reporter, REPORT_INFO, "creating the table %s", table);
    if (database_run(db, sql, err))
        return !clause || database_run(db, arena_printf(arena, "ALTER TABLE %s %s", table, clause), err);
    /* The user cannot know what a table of weir's own looks like. */
    if (spec->is_internal && db->dialect->has_rights && err->kind == ERR_FATAL)
        error_set(err, ERR_FATAL,
                  "%s. Grant the sink's user SELECT, INSERT and UPDATE on it, once the schema's owner has run: %s",
                  arena_strdup(arena, err->message), sql);
    return error_prefix(err, "cannot create the table %s", table);
}

static struct target target_as_created(struct arena *arena, const char *table, const struct type *schema) {
    struct target target = {table, schema, ARENA_ARRAY(arena, const char *, schema->field_count),
                            ARENA_ARRAY(arena, struct column_form, schema->field_count)};
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct type *type = schema->fields[i].type;
        target.columns[i] = sql_quote(arena, schema->fields[i].name);
        target.forms[i].is_array = type->id == TYPE_ARRAY && !type_is_nested(type->fields[0].type);
    }
    return target;
}

bool target_make_temporary(struct database *db, struct arena *arena, const char *name, const struct type *schema,
                           struct target *target, struct error *err) {
    *target = target_as_created(arena, name, schema);
    target->is_temporary = true;
    const char *sql = create_sql(db, arena, "TEMPORARY TABLE", name, &(struct merge_shape){.schema = schema});
    return database_run(db, sql, err) || error_prefix(err, "cannot create the table %s", name);
}

struct table_column *table_find_column(struct table_column *columns, size_t count, const char *name) {
    struct table_column *alike = NULL;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(columns[i].name, name) == 0) return &columns[i];
        if (!alike && name_equal(columns[i].name, name)) alike = &columns[i];
    }
    return alike;
}

const char *target_add_column_sql(const struct dialect *dialect, struct arena *arena, const struct table_spec *spec,
                                  const struct field *field) {
    return arena_printf(arena, "ALTER TABLE %s ADD COLUMN %s %s", spec->name.sql, sql_quote(arena, field->name),
                        dialect->column_type(arena, field->type));
}

bool target_compare(const struct dialect *dialect, struct arena *arena, const struct table_spec *spec,
                    struct table_column *columns, size_t count, struct error *err) {
    const struct type *schema = spec->shape.schema;
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        struct table_column *column = table_find_column(columns, count, field->name);
        if (!column && spec->adds_columns) continue;
        if (!column)
            return error_set(err, ERR_FATAL,
                             "the table %s has no column '%s'. Leave it out of the stream, set `merge_schema: true`, "
                             "or run: %s",
                             spec->name.sql, field->name, target_add_column_sql(dialect, arena, spec, field));
        if (column->refused_types & 1U << field->type->id)
            return error_set(
                err, ERR_FATAL,
                "the column '%s' of the table %s is %s, and would refuse every %s that the stream has "
                "for it; change the column's type or, if that changes none of its values, CAST it in the stream",
                column->name, spec->name.sql, column->type, type_name(arena, field->type));
        column->required = false;
    }
    for (size_t i = 0; i < count; i++)
        if (columns[i].required)
            return error_set(err, ERR_FATAL,
                             "the table %s needs a value for '%s', which the stream does not have, so it would refuse "
                             "every row; add that column to the stream, or give it a default",
                             spec->name.sql, columns[i].name);
    return true;
}

bool table_lacks_a_column(const struct type *schema, struct table_column *columns, size_t count) {
    for (size_t i = 0; i < schema->field_count; i++)
        if (!table_find_column(columns, count, schema->fields[i].name)) return true;
    return false;
}

bool target_prepare(struct database *db, struct arena *arena, const struct table_spec *spec, struct target *target,
                    struct error *err) {
    const struct dialect *dialect = db->dialect;
    const struct type *schema = spec->shape.schema;
    *target = target_as_created(arena, spec->name.sql, schema);
    struct table_column *columns = NULL;
    size_t count = 0;
    if (!dialect->describe_table(db, arena, spec->name, &columns, &count, err)) return false;
    if (dialect->creation_sql && table_lacks_a_column(schema, columns, count) &&
        !(database_run(db, dialect->creation_sql, err) &&
          dialect->describe_table(db, arena, spec->name, &columns, &count, err)))
        return false;
    if (!count) return create(db, arena, spec, err);
    if (!target_compare(dialect, arena, spec, columns, count, err)) return false;

    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        const struct table_column *column = table_find_column(columns, count, field->name);
        if (column) {
            target->columns[i] = sql_quote(arena, column->name);
            target->forms[i] = column->form;
            target->forms[i].is_array &= field->type->id == TYPE_ARRAY;
            continue;
        }
        report(db->context->reporter, REPORT_INFO, "adding the column '%s' to the table %s", field->name,
               spec->name.sql);
        if (!database_run(db, target_add_column_sql(dialect, arena, spec, field), err))
            return error_prefix(err, "cannot add the column '%s'", field->name);
    }
    return true;
}

bool target_load(struct database *db, const struct target *target, const struct batch *rows, struct error *err) {
    if (!db->dialect->load_begin(db, target, err)) return false;
    bool loaded = db->dialect->load_rows(db, target, rows, err);
    return db->dialect->load_end(db, !loaded, err) && loaded;
}
