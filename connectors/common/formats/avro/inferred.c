#include "connectors/common/formats/avro/inferred.h"

#include "connectors/common/formats/avro/plan.h"
#include "connectors/common/formats/inference/widening.h"
#include "core/text/ddl.h"

const struct avro_node *avro_bundle_parse(struct arena *arena, struct str bundle, struct error *err) {
    AUTO_JSON struct json_t *json = schema_json_parse(bundle, err);
    return json ? avro_schema_parse(json, arena, err) : NULL;
}

/* Takes the first line off `text`, if it is a bundle, which is a JSON array. No DDL starts like one. */
static bool next_bundle(struct str *text, struct str *bundle) {
    return text->length && text->data[0] == '[' && memchr(text->data, '\n', text->length) &&
           str_take_line(text, bundle);
}

bool avro_bundles_columns(struct arena *arena, struct str bundles, struct avro_column *root, bool *changed,
                          struct error *err) {
    *root = (struct avro_column){0};
    for (struct str bundle; next_bundle(&bundles, &bundle);) {
        const struct avro_node *writer = avro_bundle_parse(arena, bundle, err);
        if (!writer || !avro_columns_add(arena, root, writer, changed, err)) return false;
    }
    return true;
}

bool avro_bundles_add(struct buffer *bundles, struct str bundle, struct error *err) {
    AUTO_ARENA struct arena *scratch = arena_new();
    size_t before = bundles->length;
    buffer_append(bundles, bundle.data, bundle.length);
    buffer_append_char(bundles, '\n');
    struct avro_column root;
    bool changed = false, good = avro_bundles_columns(scratch, buffer_str(bundles), &root, &changed, err);
    if (!good || !changed) bundles->length = before;
    return good;
}

/*
 * Checkpoint format 1 stores only the bundles. Its schema was their merge, in which a DECIMAL widened only with another
 * DECIMAL, and a DATE never. This must keep giving that schema, whatever the current rules are.
 */

static const struct type *format_1_merge(struct arena *arena, const struct type *known, const struct type *found) {
    if (known->id == TYPE_VOID) return found;
    if (type_is_numeric(known) && (known->id == TYPE_DECIMAL) == (found->id == TYPE_DECIMAL))
        return type_widened(arena, known, found);
    if (!type_is_nested(known) || known->id != found->id) return known;
    struct field *fields = ARENA_ARRAY(arena, struct field, known->field_count + found->field_count);
    size_t count = known->field_count;
    bytes_put(fields, known->fields, count * sizeof *fields);
    for (size_t i = 0; i < found->field_count; i++) {
        int at = type_find_field(known, found->fields[i].name);
        if (at < 0)
            fields[count++] = found->fields[i];
        else
            fields[at].type = format_1_merge(arena, fields[at].type, found->fields[i].type);
    }
    return type_nested(arena, known->id, fields, count);
}

static struct str format_1_schema(struct arena *arena, struct str bundles, const struct avro_column *root) {
    const struct type *schema = type_struct(arena, NULL, 0);
    struct error ignored; /* They gave `root`. */
    for (struct str bundle; next_bundle(&bundles, &bundle);) {
        const struct avro_step *plan =
            avro_plan_whole(arena, avro_bundle_parse(arena, bundle, &ignored), root, &ignored);
        if (plan) schema = format_1_merge(arena, schema, plan->type);
    }
    return schema->field_count ? str_of(ddl_schema_text(arena, schema)) : (struct str){0};
}

struct avro_inferred avro_inferred_read(struct arena *arena, struct str inferred) {
    struct str rest = inferred, bundle;
    while (next_bundle(&rest, &bundle)) continue;
    struct str bundles = {inferred.data, inferred.length - rest.length};
    struct avro_column root;
    struct error ignored;
    if (!bundles.length || !avro_bundles_columns(arena, bundles, &root, &(bool){false}, &ignored))
        return (struct avro_inferred){0};
    return (struct avro_inferred){bundles, root, rest.length ? rest : format_1_schema(arena, bundles, &root)};
}
