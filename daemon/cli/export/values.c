/* Options as Python values. The pipeline has been checked, so every node has the shape that its option wants. */
#include "config/secrets.h"
#include "core/text/sql_quoting.h"
#include "daemon/cli/export/job.h"

#include <ctype.h>

struct reference {
    struct job *job;
    const struct node *node;
    bool is_sql; /* The text is Spark SQL, outside any quotes. */
    bool has_literal;
};

static const char *concatenation(struct reference *reference, struct str text);

static const char *environment(struct job *job, const char *name) {
    job->reads_environment = true;
    return arena_printf(job->arena, "os.environ[%s]", py_string(job, name));
}

/* `inside` is what stands between the braces. */
static const char *referred(struct reference *reference, const char *inside) {
    struct job *job = reference->job;
    if (text_starts_with(inside, "file:")) {
        struct node path = {0};
        job->helpers[HELPER_SECRET_FILE] = job->reads_environment = job->reads_files = true;
        return arena_printf(job->arena, "secret_file(%s, %s)",
                            concatenation(&(struct reference){job, &path}, str_of(inside + 5)),
                            py_string(job, config_path(".", reference->node->pos.file, job->arena)));
    }
    const char *fallback = strstr(inside, ":-");
    if (!fallback) return environment(job, inside);
    const char *name = arena_strndup(job->arena, inside, (size_t)(fallback - inside));
    fallback += 2;
    /* A default that a secret spells out is a secret too. */
    if (reference->node->secret && *fallback && !text_starts_with(fallback, "${")) return environment(job, name);
    job->reads_environment = true;
    return arena_printf(job->arena, "(os.environ.get(%s) or %s)", py_string(job, name),
                        concatenation(reference, str_of(fallback)));
}

/* The text with one byte in place of each reference. */
static struct snippet outline_of(struct job *job, struct str text) {
    struct buffer outline = {.arena = job->arena};
    struct variable *variables = NULL;
    size_t count = 0;
    for (const char *at = text.data, *end = at + text.length; at < end;) {
        if (text_starts_with(at, "$${")) {
            buffer_append_text(&outline, "${");
            at += 3;
        } else if (text_starts_with(at, "${")) {
            const char *close = at + 1;
            for (int depth = 1; depth && ++close < end;) depth += (*close == '{') - (*close == '}');
            const char *inside = arena_strndup(job->arena, at + 2, (size_t)(close - at - 2));
            ARENA_PUSH(job->arena, variables, count, (struct variable){outline.length, outline.length + 1, inside});
            buffer_append_char(&outline, '?');
            at = close + 1;
        } else {
            buffer_append_char(&outline, *at++);
        }
    }
    return (struct snippet){buffer_text(&outline), NULL, variables, count};
}

static void add_literal(struct reference *reference, const char *start, const char *end, struct text_list *parts) {
    if (start == end) return;
    struct job *job = reference->job;
    words_add(job, parts, py_string(job, arena_strndup(job->arena, start, (size_t)(end - start))));
    reference->has_literal = true;
}

/* The job reads the variable when it starts, so it has to escape it then. */
static const char *between_quotes(struct reference *reference, const struct variable *variable) {
    struct job *job = reference->job;
    reference->is_sql = false;
    const char *value = referred(reference, variable->reference);
    reference->is_sql = true;
    if (variable->quote == '`') return arena_printf(job->arena, "%s.replace(\"`\", \"``\")", value);
    const char *quote = py_string(job, (char[]){variable->quote, '\0'});
    const char *escaped = py_string(job, (char[]){'\\', variable->quote, '\0'});
    return arena_printf(job->arena, "%s.replace(\"\\\\\", \"\\\\\\\\\").replace(%s, %s)", value, quote, escaped);
}

static const char *concatenation(struct reference *reference, struct str text) {
    struct job *job = reference->job;
    struct snippet outline = outline_of(job, text);
    if (reference->is_sql) outline = sql_quote_variables(outline, SQL_SPARK, job->arena);
    struct text_list parts = {0};
    const char *at = outline.text;
    for (size_t i = 0; i < outline.variable_count; i++) {
        const struct variable *variable = &outline.variables[i];
        add_literal(reference, at, outline.text + variable->start, &parts);
        at = outline.text + variable->end;
        if (variable->quote == '-') continue;
        words_add(job, &parts,
                  variable->quote ? between_quotes(reference, variable) : referred(reference, variable->reference));
    }
    add_literal(reference, at, at + strlen(at), &parts);
    return parts.count ? py_joined(job, parts, " + ") : "\"\"";
}

/* Whether the text around a secret's references may be shown: it is no password, and has none in a URL. */
static bool literal_is_public(const struct node *node, const char *name) {
    if (is_secret_name(str_of(name))) return false;
    struct str text = str_of(node->written), found = find_credentials(text, 0);
    bool has_reason = found.length || strstr(node->written, "${file:");
    for (; found.length; found = find_credentials(text, (size_t)(found.data + found.length - text.data))) {
        const char *colon = memchr(found.data, ':', found.length);
        const char *password = colon && !text_starts_with(found.data, "${file:") ? colon + 1 : found.data;
        if (!text_starts_with(password, "${") || found.data[found.length - 1] != '}') return false;
    }
    return has_reason;
}

static const char *spelled_out_secret(struct job *job, const struct node *node, const char *name) {
    char *variable = arena_printf(job->arena, "%s_%s", job->owner, name);
    for (char *at = variable; *at; at++) *at = isalnum((unsigned char)*at) ? (char)toupper((unsigned char)*at) : '_';
    const char *unique = py_variable(job, variable);
    diagnose_warning(job->diagnostics, node->pos,
                     "a secret is not written into the job, which reads this value from the environment variable %s",
                     unique);
    return environment(job, unique);
}

static const char *value_as(struct job *job, const struct node *node, const char *name, bool is_sql) {
    if (!node->written) return node->secret ? spelled_out_secret(job, node, name) : py_string(job, node->scalar.text);
    struct reference reference = {job, node, is_sql};
    const char *value = concatenation(&reference, str_of(node->written));
    if (node->secret && reference.has_literal && !literal_is_public(node, name))
        return spelled_out_secret(job, node, name);
    return value;
}

const char *value_of(struct job *job, const struct node *node, const char *name) {
    return node ? value_as(job, node, name, false) : NULL;
}

const char *value_of_sql(struct job *job, const struct node *node) { return value_as(job, node, "expression", true); }

const char *option_value(struct job *job, const struct node *map, const char *name) {
    return value_of(job, node_get(map, name), name);
}

static bool refuse_secrets(struct job *job, const struct node *node) {
    bool found = node->secret;
    if (found)
        diagnose(job->diagnostics, node->pos,
                 "the job would have to spell out this value, which is a secret; write it in the pipeline file, or "
                 "take it from a variable");
    for (size_t i = 0; i < node->count; i++) {
        if (node->entries[i].key) found |= refuse_secrets(job, node->entries[i].key);
        found |= refuse_secrets(job, node->entries[i].value);
    }
    return found;
}

const char *plain_text(struct job *job, const struct node *node) {
    if (!node) return NULL;
    return refuse_secrets(job, node) || !node->scalar.text ? "" : node->scalar.text;
}

const char *option_text(struct job *job, const struct node *map, const char *name) {
    return plain_text(job, node_get(map, name));
}

/* The value is zero for an option that the connector does not take with this format. */
static const void *parsed(struct job *job, const struct bound_options *options, const char *name) {
    static const struct snippet_list none;
    const void *value = option_parsed(options, name);
    (void)option_text(job, options->node, name);
    return value ? value : &none;
}

bool option_flag(struct job *job, const struct bound_options *options, const char *name) {
    return *(const bool *)parsed(job, options, name);
}

int64_t option_number(struct job *job, const struct bound_options *options, const char *name) {
    return *(const int64_t *)parsed(job, options, name);
}

bool option_chose(const struct bound_options *options, const char *name, const char *word) {
    const void *index;
    const struct option_def *def = options_find(options->sets, COUNT_OF(options->sets), name, &index);
    return def && strcmp(def->choices[*(const int *)index], word) == 0;
}

void py_number_option(struct job *job, const char *spark_name, const struct bound_options *options, const char *name) {
    py_option(job, spark_name, py_number(job, option_number(job, options, name)));
}

struct items items_of(struct job *job, const struct node *list) {
    if (!list) return (struct items){0};
    if (list->kind == NODE_LIST) {
        struct node *nodes = ARENA_ARRAY(job->arena, struct node, list->count);
        for (size_t i = 0; i < list->count; i++) {
            nodes[i] = *list->entries[i].value;
            nodes[i].scalar = sql_quote_variables(nodes[i].scalar, SQL_SPARK, job->arena);
        }
        return (struct items){nodes, list->count};
    }
    struct snippet_list texts = snippet_split(list->scalar, job->arena);
    struct snippet_list written = snippet_split(snippet_of(list->written ? list->written : ""), job->arena);
    struct node *nodes = ARENA_ARRAY(job->arena, struct node, texts.count);
    for (size_t i = 0; i < texts.count; i++) {
        nodes[i] = *list;
        nodes[i].scalar = texts.items[i];
        /* A variable that holds several items has to be written out. */
        nodes[i].written = written.count == texts.count ? written.items[i].text : NULL;
        if (nodes[i].written && !strstr(nodes[i].written, "${")) nodes[i].written = NULL;
        if (!nodes[i].written && written.count == texts.count)
            nodes[i].secret = find_credentials(str_of(texts.items[i].text), 0).length > 0;
    }
    return (struct items){nodes, texts.count};
}

struct text_list option_names(struct job *job, const struct bound_options *options, const char *name) {
    const struct snippet_list *list = parsed(job, options, name);
    struct text_list names = {0};
    for (size_t i = 0; i < list->count; i++)
        words_add(job, &names, py_string(job, sql_name(job, list->items[i].text, NULL)));
    return names;
}

void refuse_option(struct job *job, const struct node *map, const char *name, const char *reason) {
    const struct node *key = node_find(map, name).key;
    if (key) diagnose(job->diagnostics, key->pos, "`%s` cannot be exported: %s", name, reason);
}

static const struct treatment *find_treatment(struct job *job, const struct treatment *const *tables,
                                              const char *name) {
    const char *spaced = arena_printf(job->arena, " %s ", name);
    for (; *tables; tables++)
        for (const struct treatment *row = *tables; row->name; row++)
            if (strstr(arena_printf(job->arena, " %s ", row->name), spaced)) return row;
    return NULL;
}

void treat_options(struct job *job, const struct node *map, const struct treatment *const *tables) {
    for (size_t i = 0; i < map->count; i++) {
        const char *name = map->entries[i].key->scalar.text;
        const struct treatment *row = find_treatment(job, tables, name);
        if (!row || row->refusal)
            refuse_option(job, map, name, row ? row->refusal : "Spark has nothing like it; remove it");
        else if (row->note)
            py_comment(job, "`%s` is left out: %s", name, row->note);
    }
}
