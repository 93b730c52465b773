/* Binds the `join` step: splits its condition into keys and the rest, and picks the kind of operator. */
#include "engine/operators/clauses.h"
#include "engine/operators/steps.h"

#include "core/data/inferred_column.h"
#include "core/text/suggest.h"

#include <ctype.h>

struct join_options {
    struct snippet with, condition, type;
    struct snippet_list using;
};

static const struct option_def join_option_defs[] = {
    {.name = "with",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct join_options, with),
     .required = true,
     .doc = "The table, source or stream on the right side."},
    {.name = "using",
     .type = OPT_LIST,
     .offset = offsetof(struct join_options, using),
     .doc = "Columns that both sides have and that must be equal. Each appears once in the result, first."},
    {.name = "condition",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct join_options, condition),
     .doc = "In place of `using`, any condition. The names in `from` and `with` qualify columns: `clicks.id`."},
    {.name = "type",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct join_options, type),
     .fallback = "inner",
     .doc = "`inner`, `left_outer`, `right_outer`, `full_outer`, `left_semi` or `left_anti`, or another of Spark's "
            "spellings, such as `left` or `cross`."},
    {0},
};

static const struct {
    const char *name;
    enum join_kind kind;
} spellings[] = {
    {"inner", JOIN_INNER},           {"left_outer", JOIN_LEFT_OUTER}, {"right_outer", JOIN_RIGHT_OUTER},
    {"full_outer", JOIN_FULL_OUTER}, {"left_semi", JOIN_LEFT_SEMI},   {"left_anti", JOIN_LEFT_ANTI},
    {"cross", JOIN_INNER},           {"left", JOIN_LEFT_OUTER},       {"right", JOIN_RIGHT_OUTER},
    {"full", JOIN_FULL_OUTER},       {"outer", JOIN_FULL_OUTER},      {"semi", JOIN_LEFT_SEMI},
    {"anti", JOIN_LEFT_ANTI},
};

/* The first spellings stand in the order of the enum. */
const char *join_kind_name(enum join_kind kind) { return spellings[kind].name; }

/* Letter case, underscores and spaces do not count. */
static bool spelled(const char *text, const char *name) {
    for (;; text++, name++) {
        text += strspn(text, "_ ");
        name += strspn(name, "_");
        if (tolower((unsigned char)*text) != *name) return false;
        if (!*name) return true;
    }
}

int join_kind_find(const char *text) {
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (spelled(text, spellings[i].name)) return (int)spellings[i].kind;
    return -1;
}

static bool read_kind(const struct step_binding *step, const char *text, struct join_clause *join) {
    int kind = join_kind_find(text);
    join->kind = (enum join_kind)kind;
    join->kind_pos = node_pos(step->node, "type");
    if (kind >= 0) return true;
    struct suggestion suggestion = {.wanted = text};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) suggestion_offer(&suggestion, spellings[i].name);
    return diagnose(step->diagnostics, join->kind_pos,
                    "type must be inner, left_outer, right_outer, full_outer, left_semi or left_anti, not '%s'%s", text,
                    suggestion_hint(&suggestion));
}

static void pair_columns(const struct step_binding *step, struct join *join) {
    const struct op *right = join->inputs[RIGHT];
    struct op both = *join->inputs[LEFT];
    size_t first_right = join_offset(join, RIGHT);
    step_add_columns(step, &both, right->schema->fields, right->schema->field_count);
    bytes_put(both.traits + first_right, right->traits, right->schema->field_count * sizeof(*both.traits));
    for (size_t i = 0; i < both.schema->field_count; i++)
        if (!both.traits[i].qualifier) both.traits[i].qualifier = join->names[i < first_right ? LEFT : RIGHT];
    join->paired = both.schema;
    join->paired_traits = both.traits;
}

/* `expr` over one side's own input, or NULL when it reads the other side. */
static const struct expr *on_side(struct arena *arena, const struct join *join, enum side side,
                                  const struct expr *expr) {
    const struct expr **columns = ARENA_ARRAY(arena, const struct expr *, join->paired->field_count);
    for (size_t i = 0; i < join->inputs[side]->schema->field_count; i++)
        columns[join_offset(join, side) + i] = step_passed(arena, join->inputs[side], i).expr;
    return expr_substitute(arena, expr, columns);
}

/* Keys are compared as bytes, so both sides must have one type. */
static bool add_key(const struct step_binding *step, struct join *join, struct join_key key) {
    const struct type *type = type_common(step->arena, key.sides[LEFT]->type, key.sides[RIGHT]->type);
    if (!type || type_contains(type, TYPE_MAP)) return false;
    bool inferred = type_is_inferred(key.sides[LEFT]->type) || type_is_inferred(key.sides[RIGHT]->type);
    for (enum side side = LEFT; side <= RIGHT; side++) {
        struct error ignored;
        struct scope scope = step_scope(step, join->inputs[side]);
        const struct expr *cast = expr_cast(&scope, key.sides[side], type, &ignored);
        key.sides[side] = inferred ? cast_without_rounding(step->arena, key.sides[side], cast) : cast;
        if (!key.sides[side]) return false;
    }
    ARENA_PUSH(step->arena, join->keys, join->key_count, key);
    return true;
}

static bool take_as_key(const struct step_binding *step, struct join *join, const struct expr *conjunct) {
    if (conjunct->kind != EXPR_CALL) return false;
    bool nulls_match = strcmp(conjunct->name, "<=>") == 0;
    if (!nulls_match && strcmp(conjunct->name, "=") != 0) return false;
    for (size_t first = 0; first < 2; first++) {
        struct join_key key = {{on_side(step->arena, join, LEFT, conjunct->args[first]),
                                on_side(step->arena, join, RIGHT, conjunct->args[1 - first])},
                               nulls_match};
        if (key.sides[LEFT] && key.sides[RIGHT]) return add_key(step, join, key);
    }
    return false;
}

static void take_conjunct(const struct step_binding *step, struct join *join, const struct expr *conjunct) {
    bool taken = false;
    if (expr_is_deterministic(conjunct)) {
        for (enum side side = LEFT; side <= RIGHT; side++) {
            const struct expr *own = on_side(step->arena, join, side, conjunct);
            if (own) ARENA_PUSH(step->arena, join->own[side].items, join->own[side].count, own);
            taken |= own != NULL;
        }
        taken = taken || take_as_key(step, join, conjunct);
    }
    if (!taken) ARENA_PUSH(step->arena, join->shared.items, join->shared.count, conjunct);
}

static void take_condition(const struct step_binding *step, struct join *join, const struct expr *condition) {
    size_t count;
    const struct expr **conjuncts = expr_conjuncts(step->arena, condition, &count);
    for (size_t i = 0; i < count; i++) take_conjunct(step, join, conjuncts[i]);
}

/* The conjuncts of the enclosing query's WHERE that the join can test itself. */
struct early_tests {
    struct conditions conditions;
    struct buffer relating; /* The text of those that read both sides. */
};

static void find_early_tests(const struct scope *scope, const struct join *join, const struct ast *where,
                             struct early_tests *tests) {
    if (ast_is_call(where, "and")) {
        for (size_t i = 0; i < where->arg_count; i++) find_early_tests(scope, join, where->args[i], tests);
        return;
    }
    struct error elsewhere;
    const struct expr *test = expr_bind_condition(scope, where, "WHERE", &elsewhere);
    if (!test || !expr_is_deterministic(test)) return;
    ARENA_PUSH(scope->arena, tests->conditions.items, tests->conditions.count, test);
    if (!on_side(scope->arena, join, LEFT, test) && !on_side(scope->arena, join, RIGHT, test))
        buffer_printf(&tests->relating, " and %s", ast_canonical(where, scope->arena));
}

/*
 * As in Spark, WHERE's conjuncts over both sides give an inner join its keys and bounds. The conjuncts over one side
 * are taken along, since they may keep the others from failing: `b.n <> 0 AND a.n / b.n > 1`.
 */
static void take_where(const struct step_binding *step, const struct scope *scope, struct join *join,
                       const struct ast *where) {
    struct early_tests tests = {.relating = {.arena = step->arena}};
    find_early_tests(scope, join, where, &tests);
    if (!tests.relating.length) return;
    for (size_t i = 0; i < tests.conditions.count; i++) take_condition(step, join, tests.conditions.items[i]);
    join->text = arena_printf(step->arena, "%s%s", join->text,
                              buffer_text(&tests.relating) + (*join->text ? 0 : strlen(" and ")));
}

static bool bind_condition(const struct step_binding *step, struct join *join, const struct join_clause *clause) {
    struct scope scope = step_scope(step, &(struct op){.schema = join->paired, .traits = join->paired_traits});
    join->text = "";
    if (clause->condition) {
        struct error err;
        const struct expr *condition = expr_bind_condition(&scope, clause->condition, "a join's condition", &err);
        if (!condition) return diagnose_error(step->diagnostics, &err);
        take_condition(step, join, condition);
        join->text = ast_canonical(clause->condition, step->arena);
    }
    if (clause->where) take_where(step, &scope, join, clause->where);
    return true;
}

/* Fills places[side][i] with the column of `paired` that names[i] is on each side. */
static bool bind_using(const struct step_binding *step, struct join *join, struct snippet_list names,
                       size_t *const places[2]) {
    struct buffer text = {.arena = step->arena};
    for (size_t i = 0; i < names.count; i++) {
        struct join_key key = {0};
        for (enum side side = LEFT; side <= RIGHT; side++) {
            int column = step_column(step, join->inputs[side], names.items[i]);
            if (column < 0) return false;
            places[side][i] = join_offset(join, side) + (size_t)column;
            key.sides[side] = step_passed(step->arena, join->inputs[side], (size_t)column).expr;
        }
        if (!add_key(step, join, key))
            return diagnose(step->diagnostics, snippet_pos(names.items[i], 0),
                            "'%s' is %s in '%s' and %s in '%s', which cannot be compared; CAST one of them first",
                            names.items[i].text, type_name(step->arena, key.sides[LEFT]->type), join->names[LEFT],
                            type_name(step->arena, key.sides[RIGHT]->type), join->names[RIGHT]);
        const char *name = join->paired->fields[places[LEFT][i]].name;
        buffer_printf(&text, "%s%s", i ? ", " : "equal ", ast_canonical_name(name, step->arena));
    }
    join->text = buffer_text(&text);
    return true;
}

/* As in Spark: the columns of `using` once, from the side that is never null, and then the others. */
static struct op *merge_using(const struct step_binding *step, const struct join *join, struct op *op,
                              size_t *const places[2]) {
    struct projected *columns = NULL;
    size_t count = 0;
    enum { OTHER, SHOWN, MERGED } *roles = arena_zalloc(step->arena, join->paired->field_count * sizeof(*roles));
    for (size_t i = 0; i < join->key_count; i++) {
        size_t shown = places[join->kind == JOIN_RIGHT_OUTER ? RIGHT : LEFT][i];
        struct projected key = step_passed(step->arena, op, shown);
        roles[places[LEFT][i]] = roles[places[RIGHT][i]] = MERGED;
        if (join->kind == JOIN_FULL_OUTER) {
            const struct expr *sides[] = {key.expr, step_passed(step->arena, op, places[RIGHT][i]).expr};
            key = (struct projected){key.name,
                                     step_compose(step, "coalesce(l, r)", (const char *[]){"l", "r"}, sides, 2)};
            ASSERT(key.expr); /* The two have a common type, or they would be no key. */
        } else {
            roles[shown] = SHOWN;
        }
        ARENA_PUSH(step->arena, columns, count, key);
    }
    for (size_t i = 0; i < op->schema->field_count; i++) {
        struct projected column = step_passed(step->arena, op, i);
        if (roles[i] == MERGED)
            column.trait =
                (struct column_trait){.qualifier = column.trait.qualifier, .hidden = true, .needs_qualifier = true};
        if (roles[i] != SHOWN) ARENA_PUSH(step->arena, columns, count, column);
    }
    return step_project(step, op, columns, count);
}

static bool check_form(const struct step_binding *step, const struct join_options *options) {
    if (options->using.count && options->condition.text)
        return diagnose(step->diagnostics, node_pos(step->node, "condition"),
                        "a join takes `using` or `condition`, not both; write the equal columns into the condition");
    return options->using.count || options->condition.text || spelled(options->type.text, "cross") ||
           diagnose(step->diagnostics, step->pos,
                    "a join needs `using` (columns that both sides have) or `condition`; `type: cross` pairs all rows");
}

struct op *join_inputs(const struct step_binding *step, const struct join_clause *clause) {
    struct join *join = ARENA_NEW(step->arena, struct join);
    *join = (struct join){.kind = clause->kind,
                          .inputs = {step->input, clause->right},
                          .names = {clause->names[LEFT], clause->names[RIGHT]},
                          .kind_pos = clause->kind_pos,
                          .condition_pos = clause->condition_pos};
    pair_columns(step, join);
    size_t *const places[2] = {ARENA_ARRAY(step->arena, size_t, clause->using.count),
                               ARENA_ARRAY(step->arena, size_t, clause->using.count)};
    if (clause->using.count ? !bind_using(step, join, clause->using, places) : !bind_condition(step, join, clause))
        return NULL;
    bool with_table = join->inputs[LEFT]->is_table || join->inputs[RIGHT]->is_table;
    struct op *op = with_table ? lookup_join_bind(step, join) : stream_join_bind(step, join);
    if (op && clause->condition) step_describe(step, op, clause->condition, NULL);
    return op && clause->using.count ? merge_using(step, join, op, places) : op;
}

static struct op *join_bind(const struct step_binding *step) {
    const struct join_options *options = step->options;
    struct join_clause clause = {.right = step_resolve(step, options->with),
                                 .names = {step->from, options->with.text},
                                 .condition_pos = node_pos(step->node, "condition"),
                                 .using = options->using};
    bool good = read_kind(step, options->type.text, &clause);
    if (options->condition.text) clause.condition = step_parse(step, options->condition);
    good &= clause.condition || !options->condition.text;
    return check_form(step, options) && good && clause.right ? join_inputs(step, &clause) : NULL;
}

const struct step_type join_step = {
    .name = "join",
    .doc = "Joins with a table or with another stream, whose rows are kept as state. A join "
           "of streams needs append mode and an equal key; an outer or semi one also needs watermarks, and a time "
           "range or a window among its keys.",
    .options = join_option_defs,
    .options_size = sizeof(struct join_options),
    .takes_id = true,
    .bind = join_bind,
};
