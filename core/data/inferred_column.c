#include "core/data/inferred_column.h"

bool inferred_has_spelling(const struct inferred_column *column, struct str name) {
    for (size_t i = 0; column && i < column->spelling_count; i++)
        if (str_equal(str_of(column->spellings[i]), name)) return true;
    return false;
}

void inferred_note_name(const struct type *type, const char *name) {
    struct inferred_column *column = type->inferred;
    if (column && strcmp(column->name, name) != 0 && name_equal(column->name, name) &&
        !inferred_has_spelling(column, str_of(name)))
        ARENA_PUSH(column->arena, column->spellings, column->spelling_count, arena_strdup(column->arena, name));
}

static bool is_inferred_text(const struct type *type) { return type->id == TYPE_STRING && type_is_inferred(type); }

static void note_order(struct inferred_column *column, struct pos pos) {
    if (column->is_ordered) return;
    column->is_ordered = true;
    column->ordered_at = pos;
    for (size_t i = 0; i < column->peer_count; i++) note_order(column->peers[i], pos);
}

void inferred_note_order(const struct type *type, struct pos pos) {
    for (size_t i = 0; i < type->field_count; i++) inferred_note_order(type->fields[i].type, pos);
    if (is_inferred_text(type)) note_order(type->inferred, pos);
}

static void add_peer(struct inferred_column *column, struct inferred_column *peer) {
    bool is_known = column == peer;
    for (size_t i = 0; i < column->peer_count; i++) is_known |= column->peers[i] == peer;
    if (!is_known) ARENA_PUSH(column->arena, column->peers, column->peer_count, peer);
    if (column->is_ordered) note_order(peer, column->ordered_at);
}

const struct type *inferred_note_mixture(const struct type *type, const struct type *other) {
    for (size_t i = 0; i < MIN(type->field_count, other->field_count); i++)
        inferred_note_mixture(type->fields[i].type, other->fields[i].type);
    if (is_inferred_text(type) && is_inferred_text(other)) add_peer(type->inferred, other->inferred);
    return !type->inferred && type->id == other->id && (is_inferred_text(other) || type_is_pending(other)) ? other
                                                                                                           : type;
}

void inferred_note_comparison(const struct type *type, const struct type *other, struct str literal) {
    inferred_note_mixture(type, other);
    struct inferred_column *column = type->inferred;
    if (literal.data && is_inferred_text(type))
        ARENA_PUSH(column->arena, column->compared_literals, column->compared_literal_count, literal);
}
