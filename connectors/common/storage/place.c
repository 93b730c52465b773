/* From a path and the options beside it to the store that holds it. */
#include "config/path.h"
#include "connectors/common/storage/store.h"
#include "core/net/http.h"

#define AT(member) offsetof(struct storage_options, member)
#define PATH_RULE "path must be a local path or %s"

static const struct store_type *const stores[] = {
    &local_store,
#define STORE(name, heading, form) &name##_store,
#include "connectors/common/storage/list.def"
#undef STORE
};

static const char or_forms[] =
#define STORE(name, heading, form) " or " form
#include "connectors/common/storage/list.def"
#undef STORE
    "";
const char *const object_store_forms = or_forms + sizeof " or " - 1;

static const char path_doc[] = "A local path"
#define STORE(name, heading, form) ", or `" form "`"
#include "connectors/common/storage/list.def"
#undef STORE
                               ".";

const struct option_def storage_option_defs[] = {
    {"path", OPT_SNIPPET, AT(path), .required = true, .doc = path_doc},
    {"endpoint", OPT_STRING, AT(endpoint), .doc = "The URL of an object store, in place of its cloud's own."},
    {"ca_file", OPT_PATH, AT(ca_file),
     .doc = "A PEM file of the authorities that the store's certificate may be from, in place of the system's."},
    {"request_timeout", OPT_DURATION, AT(request_timeout_us), .min = US_PER_MS, .max = US_PER_DAY,
     .doc = "How long a request to the store may take before it is sent again. Without it, that happens when nothing "
            "has moved for a minute."},
#define STORE(name, heading, form)                                                                                     \
    {heading, OPT_GROUP, AT(name), .table = name##_option_defs, .doc = name##_doc_of_checked_options},
#include "connectors/common/storage/list.def"
#undef STORE
    {0},
};

const struct storage_flag *storage_flag(size_t index) {
    static const struct storage_flag shared[] = {
        {"endpoint", "URL", "an object store, in place of its cloud's own", AT(endpoint)},
        {"ca-file", "FILE", "the authorities that the endpoint's certificate may be from", AT(ca_file)},
    };
    if (index < COUNT_OF(shared)) return &shared[index];
    index -= COUNT_OF(shared);
    for (size_t i = 0; i < COUNT_OF(stores); i++)
        for (const struct storage_flag *flag = stores[i]->flags; flag && flag->name; flag++)
            if (index-- == 0) return flag;
    return NULL;
}

struct storage_options storage_options_of_flags(const char *const *values) {
    struct storage_options options = {0};
    for (size_t i = 0; storage_flag(i); i++)
        memcpy((char *)&options + storage_flag(i)->offset, &values[i], sizeof values[i]);
    return options;
}

const struct store_type *store_of_url(const char *url, const char **rest) {
    for (size_t i = 0; i < COUNT_OF(stores); i++)
        for (const char *const *scheme = stores[i]->schemes; scheme && *scheme; scheme++) {
            if (!text_starts_with(url, *scheme)) continue;
            *rest = url + strlen(*scheme);
            return stores[i];
        }
    return NULL;
}

/* NULL when the options suit the store. */
static const char *check_options(const struct store_type *store, const struct storage_options *options,
                                 struct arena *arena) {
    const char *origin, *base;
    if (store->capabilities & STORE_REMOTE && options->endpoint &&
        !http_base_url_split(options->endpoint, arena, &origin, &base))
        return "endpoint must be a URL such as https://host:9000, without a user or a query";
    return store->check_options ? store->check_options(options) : NULL;
}

bool storage_locate(struct storage_place *place, const char *path, const struct storage_options *options,
                    struct arena *arena, struct error *err) {
    struct pos pos = snippet_pos(options->path, 0);
    if (!*path) return error_at(err, pos, PATH_RULE ", not ''", object_store_forms);
    if (text_starts_with(path, "~/") && !path_has_scheme(path))
        return error_at(err, pos, "path must be a path, not '%s'; write ${HOME} for ~", path);
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        const struct store_type *store = stores[i];
        const char *root = store->root_of(path, options, arena);
        if (!root) continue;
        *place = (struct storage_place){root, store, store->capabilities, options};
        const char *fault = check_options(store, options, arena);
        return !fault || error_at(err, pos, "%s", fault);
    }
    /* A URL may hold a password, so only its scheme is repeated. */
    return error_at(err, pos, PATH_RULE ", and this %.*s: path is neither%s", object_store_forms,
                    (int)strcspn(path, ":"), path, path_scheme_advice(path));
}

bool storage_bind(struct storage_place *place, const struct storage_options *options, struct arena *arena,
                  struct diagnostics *diagnostics) {
    struct error err;
    return storage_locate(place, options->path.text, options, arena, &err) || diagnose_error(diagnostics, &err);
}
