#include "daemon/service/catalog.h"

#include "connectors/list.h"
#include "core/base/memory.h"
#include "core/os/fs.h"
#include "daemon/service/advice.h"
#include "daemon/service/owner.h"
#include "daemon/service/terminal.h"
#include "engine/plan/plan.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#define SYSTEM_CONFIG "/etc/weir/"

struct search {
    struct catalog catalog;
    const struct arguments *arguments;
    enum catalog_purpose purpose;
};

static struct catalog_entry *add_entry(struct catalog *catalog, const char *path) {
    ARENA_PUSH(catalog->arena, catalog->entries, catalog->count, (struct catalog_entry){path, NULL, diagnostics_new()});
    return &catalog->entries[catalog->count - 1];
}

static const char *absolute_file(const char *path, struct arena *arena) {
    return config_path(path_name(path), path, arena);
}

const char *catalog_default_state_dir(const char *file, struct arena *arena) {
    const char *spellings[] = {config_path(file, NULL, arena), absolute_file(file, arena)};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strncmp(spellings[i], SYSTEM_CONFIG, strlen(SYSTEM_CONFIG)) == 0) return CATALOG_SYSTEM_STATE;
    return config_path(".weir", file, arena);
}

static const char *state_dir_for(const struct arguments *arguments, const char *path, struct arena *arena) {
    if (arguments->state_dir) return config_path(arguments->state_dir, NULL, arena);
    const char *from_systemd = getenv("STATE_DIRECTORY"); /* It joins several folders with colons. */
    if (from_systemd && *from_systemd)
        return config_path(arena_strndup(arena, from_systemd, strcspn(from_systemd, ":")), NULL, arena);
    return catalog_default_state_dir(path, arena);
}

const char *catalog_state_dir(const struct arguments *arguments, const char *path, struct arena *arena) {
    struct stat status;
    if (!path) path = SYSTEM_CONFIG "pipelines";
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    return state_dir_for(arguments, is_folder ? arena_printf(arena, "%s/any.yaml", path) : path, arena);
}

bool catalog_fits_beside(const struct catalog_entry *entry, const struct catalog_entry *earlier) {
    if (!earlier->pipeline || !pipeline_enabled(earlier->pipeline) || !pipeline_enabled(entry->pipeline)) return true;
    struct pos pos = {entry->path, 0, 0};
    const char *name = pipeline_name(entry->pipeline), *checkpoint = pipeline_checkpoint_path(entry->pipeline);
    if (strcmp(name, pipeline_name(earlier->pipeline)) == 0)
        return diagnose(entry->diagnostics, pos,
                        "the pipeline in %s is also named '%s'; give one of them another 'name'", earlier->path, name);
    if (strcmp(checkpoint, pipeline_checkpoint_path(earlier->pipeline)) == 0)
        return diagnose(entry->diagnostics, pos,
                        "the pipeline in %s also uses %s; give one of them another 'checkpoint'", earlier->path,
                        checkpoint);
    const char *rejects = pipeline_rejects_path(entry->pipeline);
    if (strcmp(rejects, pipeline_rejects_path(earlier->pipeline)) == 0)
        return diagnose(entry->diagnostics, pos,
                        "the pipeline in %s also keeps its rejects in %s; give one of them a 'checkpoint' that differs "
                        "before its last dot",
                        earlier->path, rejects);
    return true;
}

static void add_file(struct search *search, const char *path) {
    struct catalog *catalog = &search->catalog;
    const char *absolute = absolute_file(path, catalog->arena);
    for (size_t i = 0; i < catalog->count; i++) {
        const char *other = catalog->entries[i].path;
        if (strcmp(path_name(other), path_name(path)) == 0 &&
            strcmp(absolute_file(other, catalog->arena), absolute) == 0)
            return;
    }
    struct catalog_entry *entry = add_entry(catalog, path);
    if (search->purpose == CATALOG_TO_LOOK) diagnostics_excuse_unread_secrets(entry->diagnostics);
    entry->pipeline = pipeline_load(path, state_dir_for(search->arguments, path, catalog->arena), &all_connectors,
                                    entry->diagnostics);
    if (search->purpose == CATALOG_TO_SERVE) return;
    /* The earlier file keeps the name and the checkpoint. */
    for (size_t i = 0; entry->pipeline && i + 1 < catalog->count; i++) {
        if (catalog_fits_beside(entry, &catalog->entries[i])) continue;
        pipeline_free(entry->pipeline);
        entry->pipeline = NULL;
    }
}

static int is_pipeline_file(const struct dirent *file) {
    const char *extension = strrchr(file->d_name, '.');
    if (file->d_name[0] == '.' || file->d_name[0] == '_' || !extension) return false;
    return strcmp(extension, ".yaml") == 0 || strcmp(extension, ".yml") == 0;
}

static void add_folder(struct search *search, const char *folder) {
    struct dirent **files = NULL;
    int count = scandir(folder, &files, is_pipeline_file, alphasort);
    if (count <= 0) {
        const char *reason = count < 0 ? strerror(errno) : "it has no *.yaml or *.yml file";
        struct catalog_entry *entry = add_entry(&search->catalog, folder);
        if (count == 0) entry->absence = ABSENCE_EMPTY_FOLDER;
        diagnose(entry->diagnostics, (struct pos){folder, 0, 0}, "cannot read pipelines from this folder: %s", reason);
    }
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        add_file(search, arena_printf(search->catalog.arena, "%s%s%s", folder, slash, files[i]->d_name));
        free(files[i]);
    }
    free(files);
}

static void add_path(struct search *search, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) {
        int cause = errno;
        struct catalog_entry *entry = add_entry(&search->catalog, path);
        if (cause == ENOENT) entry->absence = ABSENCE_NO_SUCH_PATH;
        diagnose(entry->diagnostics, (struct pos){path, 0, 0}, "%s; name a pipeline file or a folder of them",
                 strerror(cause));
    } else if (S_ISDIR(status.st_mode)) {
        add_folder(search, path);
    } else {
        add_file(search, path);
    }
}

struct catalog catalog_load(const struct arguments *arguments, enum catalog_purpose purpose) {
    struct search search = {{.arena = arena_new()}, arguments, purpose};
    for (size_t i = 0; i < arguments->operand_count; i++) add_path(&search, arguments->operands[i]);
    if (arguments->operand_count == 0) add_path(&search, SYSTEM_CONFIG "pipelines");
    return search.catalog;
}

struct catalog_entry catalog_load_inferring(const struct catalog_entry *entry,
                                            const struct connector_list *connectors) {
    struct catalog_entry again = {.path = entry->path};
    if (!entry->pipeline || !entry->pipeline->plan->unbound) return again;
    again.diagnostics = diagnostics_new();
    if (diagnostics_excuses_unread_secrets(entry->diagnostics)) diagnostics_excuse_unread_secrets(again.diagnostics);
    again.pipeline = pipeline_load_inferring(entry->path, entry->pipeline->state_dir, connectors, again.diagnostics);
    return again;
}

void catalog_entry_clear(struct catalog_entry *entry) {
    pipeline_free(entry->pipeline);
    diagnostics_free(entry->diagnostics);
    *entry = (struct catalog_entry){.path = entry->path};
}

struct catalog_entry *catalog_take(struct catalog_entry *entry) {
    struct catalog_entry *taken = mem_alloc(sizeof *taken);
    *taken = *entry;
    taken->path = mem_strdup(entry->path);
    *entry = (struct catalog_entry){.path = entry->path};
    return taken;
}

void catalog_entry_free(struct catalog_entry *entry) {
    if (!entry) return;
    catalog_entry_clear(entry);
    mem_free((char *)entry->path);
    mem_free(entry);
}

void catalog_free(struct catalog *catalog) {
    for (size_t i = 0; i < catalog->count; i++) catalog_entry_clear(&catalog->entries[i]);
    arena_free(catalog->arena);
}

static void print_diagnostics(const struct catalog_entry *entry) {
    AUTO_BUFFER struct buffer text = {0};
    diagnostics_render(entry->diagnostics, &text);
    (void)fputs(buffer_text(&text), stderr);
}

enum exit_status catalog_load_one(const struct arguments *arguments, struct catalog *catalog) {
    *catalog = (struct catalog){0};
    if (arguments->operand_count != 1) return usage_error(arguments->command, "name one pipeline file");
    if (!act_as_state_owner(arguments)) return EXIT_FAILED;
    *catalog = catalog_load(arguments, CATALOG_TO_LOOK);
    if (catalog->count != 1)
        return usage_error(arguments->command, "%s holds %zu pipelines; name one file", arguments->operands[0],
                           catalog->count);
    if (catalog->entries->pipeline) return EXIT_OK;
    print_diagnostics(catalog->entries);
    return EXIT_CONFIG;
}

enum exit_status catalog_print_error(const struct catalog_entry *entry, const struct error *err) {
    if (err->pos.file) {
        diagnostics_clear(entry->diagnostics);
        advice_diagnose(entry, err, NULL);
        print_diagnostics(entry);
    } else {
        AUTO_BUFFER struct buffer text = {0};
        diagnostics_redact(entry->diagnostics, err->message, &text);
        advice_append(&text, entry, &err->remedy, NULL);
        (void)fputs("weir: ", stderr);
        print_escaped(stderr, buffer_str(&text));
        (void)fputc('\n', stderr);
    }
    return err->kind == ERR_CONFIG ? EXIT_CONFIG : EXIT_FAILED;
}
