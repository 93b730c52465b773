#include "connectors/delta/write/outcome.h"

#include "connectors/common/lake/merge_fit.h"
#include "connectors/common/merge/staged.h"
#include "connectors/delta/clustering.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/write/as_staged.h"
#include "connectors/delta/write/restage.h"
#include "core/base/memory.h"
#include "core/os/clock.h"

/* One making. */
struct making {
    struct batch_outcome *outcome;
    const struct lake_schema *table, *named_as_staged;
    bool suits; /* The table takes the rows as they were staged. */
    const bool *draws;
    _Atomic int64_t next_identity;
};

static const struct row_rules *bind_rules(struct making *making, const struct given_column *given, struct error *err) {
    const struct batch_outcome *outcome = making->outcome;
    const struct row_rules *rules = row_rules_bind(making->table, given, outcome->zone, outcome->arena, err);
    making->draws = rules ? row_rules_draws(rules) : NULL;
    return rules;
}

static bool make_merge(struct making *making, struct error *err) {
    struct batch_outcome *outcome = making->outcome;
    const struct lake_schema *schema = making->named_as_staged;
    struct staged_merge staged;
    if (!staged_merge_read(outcome->arena, outcome->receipt.changes, &staged, err) ||
        !merge_check_columns(&staged.shape, schema, err))
        return false;
    const struct row_rules *rules = NULL;
    if ((!making->suits || lake_has_rules(&schema->rules)) &&
        !(rules = bind_rules(
              making,
              delta_given_columns(&outcome->receipt.required, schema->type, staged.shape.schema, outcome->arena), err)))
        return false;
    struct lake_reading table = {outcome->snapshot->storage, schema, NULL, outcome->zone,
                                 outcome->spool->context->stopping};
    struct merge_reading changes = {outcome->spool, outcome->marker, outcome->receipt.changes, .zone = outcome->zone};
    bool has_feed = delta_property_flag(&outcome->definition.metadata, DELTA_CHANGE_FEED, false);
    struct merge_rules held_to = {rules, &making->next_identity, clock_wall_us()};
    outcome->merge = lake_merge_run(&table, outcome->snapshot->version, has_feed, held_to, changes, err);
    return outcome->merge != NULL;
}

static bool make_files(struct making *making, struct error *err) {
    struct batch_outcome *outcome = making->outcome;
    const struct delta_receipt *receipt = &outcome->receipt;
    const struct type *staged = receipt->staged_schema->type;
    struct given_column *given = lake_given_columns(making->named_as_staged->type, staged, outcome->arena);
    bool *draws = ARENA_ARRAY(outcome->arena, bool, making->table->type->field_count);
    for (size_t i = 0; receipt->identities.draws && i < making->table->type->field_count; i++) {
        draws[i] = given[i].field && receipt->identities.draws[given[i].field - staged->fields] &&
                   lake_supplied_of(&making->table->rules, i);
        given[i].null_is_missing = draws[i];
    }
    if (making->suits && (!receipt->identities.draws || making->next_identity <= receipt->identities.first)) {
        making->draws = receipt->identities.draws ? draws : NULL;
        making->next_identity = receipt->identities.next;
        return true;
    }
    struct restaging restaging = {
        outcome->spool->context, outcome->snapshot->storage,     outcome->zone,         receipt, making->table,
        making->named_as_staged, bind_rules(making, given, err), &making->next_identity};
    outcome->restaged = (struct lake_files){outcome->arena};
    outcome->is_restaged = restaging.rules && delta_restage(&restaging, &outcome->restaged, err);
    return outcome->is_restaged;
}

bool outcome_make(struct batch_outcome *outcome, struct error *err) {
    if (outcome->is_made) return true;
    const struct delta_receipt *receipt = &outcome->receipt;
    struct delta_definition *definition = &outcome->definition;
    if (!delta_define(outcome->snapshot, &receipt->required, outcome->arena, definition, err)) {
        AUTO_FREE char *root = storage_path(outcome->snapshot->storage, "");
        return error_prefix(err, "%s", root);
    }
    const struct lake_schema *table = definition->schema;
    struct making making = {outcome, table, delta_named_as_staged(table, receipt->staged_schema->type, outcome->arena),
                            .next_identity = table->rules.next_identity};
    making.suits = delta_takes_as_staged(making.named_as_staged, receipt->staged_schema);
    if (!(receipt->mode == DELTA_MERGES ? make_merge(&making, err) : make_files(&making, err))) return false;
    if (making.draws && making.next_identity > table->rules.next_identity) {
        definition->metadata.schema = delta_schema_with_identities(definition->metadata.schema, table, making.draws,
                                                                   making.next_identity, outcome->arena);
        definition->metadata_is_new = true;
    }
    outcome->is_made = true;
    return true;
}

const struct lake_files *outcome_files(const struct batch_outcome *outcome) {
    return outcome->merge         ? &outcome->merge->added
           : outcome->is_restaged ? &outcome->restaged
                                  : &outcome->receipt.files;
}

void outcome_add_actions(const struct batch_outcome *outcome, struct delta_actions *actions) {
    const struct delta_definition *definition = &outcome->definition;
    if (definition->protocol_is_new)
        delta_actions_add(actions, &(struct delta_action){DELTA_PROTOCOL, .protocol = definition->protocol});
    if (definition->metadata_is_new)
        delta_actions_add(actions, &(struct delta_action){DELTA_METADATA, .metadata = definition->metadata});
    if (definition->new_clustering)
        delta_actions_add(actions, &(struct delta_action){
                                       DELTA_DOMAIN, .domain = {DELTA_CLUSTERING_DOMAIN, definition->new_clustering}});
    if (outcome->merge) delta_actions_remove_files(actions, &outcome->merge->removed, true);
    delta_actions_add_files(actions, outcome_files(outcome), true);
}

/* An `add` may replace a file's entry, as a removal does. */
bool outcome_conflicts(const struct batch_outcome *outcome, const struct delta_actions *concurrent) {
    struct lake_merge *merge = outcome->merge;
    const struct delta_action *end = concurrent->items + concurrent->count;
    for (const struct delta_action *action = concurrent->items; action < end; action++)
        if (action->kind == DELTA_METADATA || action->kind == DELTA_PROTOCOL ||
            (merge && (action->kind == DELTA_REMOVE || action->kind == DELTA_ADD) &&
             lake_merge_conflicts_with_removal(merge, &action->file)))
            return true;
    /* A file that changes no data has its rows from removed ones, which hold none of the merge's keys. */
    for (const struct delta_action *action = concurrent->items; merge && action < end; action++)
        if (action->kind == DELTA_ADD && action->data_change &&
            lake_merge_conflicts_with_addition(merge, &action->file))
            return true;
    return false;
}

void outcome_abandon(struct batch_outcome *outcome) {
    lake_merge_free(outcome->merge, true);
    if (outcome->is_restaged) lake_discard(outcome->snapshot->storage, &outcome->restaged);
    outcome->merge = NULL;
    outcome->is_made = outcome->is_restaged = false;
}

void outcome_free(struct batch_outcome *outcome, bool is_committed) {
    lake_merge_free(outcome->merge, false);
    if (is_committed && outcome->is_restaged) lake_discard(outcome->snapshot->storage, &outcome->receipt.files);
}
