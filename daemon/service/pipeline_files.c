#include "daemon/service/pipeline_files.h"

#include "connectors/list.h"
#include "core/base/memory.h"
#include "core/os/fs.h"
#include "engine/plan/plan.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#define SYSTEM_CONFIG "/etc/weir/"

struct search {
    struct pipeline_files files;
    const char *state_dir;
    enum load_purpose purpose;
};

static struct pipeline_file *add_item(struct pipeline_files *files, const char *path) {
    ARENA_PUSH(files->arena, files->items, files->count, (struct pipeline_file){path, NULL, diagnostics_new()});
    return &files->items[files->count - 1];
}

static const char *absolute_file(const char *path, struct arena *arena) {
    return config_path(path_name(path), path, arena);
}

const char *default_state_dir(const char *file, struct arena *arena) {
    if (text_starts_with(config_path(file, NULL, arena), SYSTEM_CONFIG) ||
        text_starts_with(absolute_file(file, arena), SYSTEM_CONFIG))
        return SYSTEM_STATE_DIR;
    return config_path(".weir", file, arena);
}

static const char *state_dir_for(const char *chosen, const char *path, struct arena *arena) {
    if (chosen) return config_path(chosen, NULL, arena);
    const char *from_systemd = getenv("STATE_DIRECTORY"); /* It joins several folders with colons. */
    if (from_systemd && *from_systemd)
        return config_path(arena_strndup(arena, from_systemd, strcspn(from_systemd, ":")), NULL, arena);
    return default_state_dir(path, arena);
}

const char *state_dir_of(struct pipeline_paths paths, size_t index, struct arena *arena) {
    struct stat status;
    const char *path = paths.count ? paths.items[index] : SYSTEM_CONFIG "pipelines";
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    return state_dir_for(paths.state_dir, is_folder ? arena_printf(arena, "%s/any.yaml", path) : path, arena);
}

bool pipeline_file_fits_beside(const struct pipeline_file *file, const struct pipeline_file *earlier) {
    if (!earlier->pipeline || !pipeline_enabled(earlier->pipeline) || !pipeline_enabled(file->pipeline)) return true;
    struct pos pos = {file->path, 0, 0};
    const char *name = pipeline_name(file->pipeline), *checkpoint = pipeline_checkpoint_path(file->pipeline);
    if (strcmp(name, pipeline_name(earlier->pipeline)) == 0)
        return diagnose(file->diagnostics, pos,
                        "the pipeline in %s is also named '%s'; give one of them another 'name'", earlier->path, name);
    if (strcmp(checkpoint, pipeline_checkpoint_path(earlier->pipeline)) == 0)
        return diagnose(file->diagnostics, pos,
                        "the pipeline in %s also uses %s; give one of them another 'checkpoint'", earlier->path,
                        checkpoint);
    const char *rejects = pipeline_rejects_path(file->pipeline);
    if (strcmp(rejects, pipeline_rejects_path(earlier->pipeline)) == 0)
        return diagnose(file->diagnostics, pos,
                        "the pipeline in %s also keeps its rejects in %s; give one of them a 'checkpoint' that differs "
                        "before its last dot",
                        earlier->path, rejects);
    return true;
}

static void add_file(struct search *search, const char *path) {
    struct pipeline_files *files = &search->files;
    const char *absolute = absolute_file(path, files->arena);
    for (size_t i = 0; i < files->count; i++) {
        const char *other = files->items[i].path;
        if (strcmp(path_name(other), path_name(path)) == 0 && strcmp(absolute_file(other, files->arena), absolute) == 0)
            return;
    }
    struct pipeline_file *file = add_item(files, path);
    if (search->purpose == LOAD_TO_CHECK) diagnostics_excuse_unread_secrets(file->diagnostics);
    file->pipeline =
        pipeline_load(path, state_dir_for(search->state_dir, path, files->arena), &all_connectors, file->diagnostics);
    if (search->purpose == LOAD_TO_RUN) return;
    /* The earlier file keeps the name and the checkpoint. */
    for (size_t i = 0; file->pipeline && i + 1 < files->count; i++) {
        if (pipeline_file_fits_beside(file, &files->items[i])) continue;
        pipeline_free(file->pipeline);
        file->pipeline = NULL;
    }
}

static int is_visible(const struct dirent *entry) { return entry->d_name[0] != '.' && entry->d_name[0] != '_'; }

const char **folder_list(const char *folder, bool by_number, struct arena *arena) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, by_number ? versionsort : alphasort);
    if (count < 0) return NULL;
    const char **paths = ARENA_ARRAY(arena, const char *, (size_t)count + 1);
    for (int i = 0; i < count; i++) {
        paths[i] =
            arena_printf(arena, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return paths;
}

bool is_yaml_file(const char *path) {
    const char *extension = strrchr(path, '.');
    return extension && (strcmp(extension, ".yaml") == 0 || strcmp(extension, ".yml") == 0);
}

static void add_folder(struct search *search, const char *folder) {
    const char **paths = folder_list(folder, false, search->files.arena),
               *reason = paths ? "it has no *.yaml or *.yml file" : strerror(errno);
    size_t count = 0;
    for (const char **path = paths; path && *path; path++) {
        if (!is_yaml_file(*path)) continue;
        add_file(search, *path);
        count++;
    }
    if (count) return;
    struct pipeline_file *file = add_item(&search->files, folder);
    if (paths) file->absence = ABSENCE_EMPTY_FOLDER;
    diagnose(file->diagnostics, (struct pos){folder, 0, 0}, "cannot read pipelines from this folder: %s", reason);
}

static void add_path(struct search *search, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) {
        int cause = errno;
        struct pipeline_file *file = add_item(&search->files, path);
        if (cause == ENOENT) file->absence = ABSENCE_NO_SUCH_PATH;
        diagnose(file->diagnostics, (struct pos){path, 0, 0}, "%s; name a pipeline file or a folder of them",
                 strerror(cause));
    } else if (S_ISDIR(status.st_mode)) {
        add_folder(search, path);
    } else {
        add_file(search, path);
    }
}

struct pipeline_files pipeline_files_load(struct pipeline_paths paths, enum load_purpose purpose) {
    struct search search = {{.arena = arena_new()}, paths.state_dir, purpose};
    for (size_t i = 0; i < paths.count; i++) add_path(&search, paths.items[i]);
    if (paths.count == 0) add_path(&search, SYSTEM_CONFIG "pipelines");
    return search.files;
}

struct pipeline_file pipeline_file_load_inferring(const struct pipeline_file *file,
                                                  const struct connector_list *connectors) {
    struct pipeline_file again = {.path = file->path};
    if (!file->pipeline || !file->pipeline->plan->unbound) return again;
    again.diagnostics = diagnostics_new();
    if (diagnostics_excuses_unread_secrets(file->diagnostics)) diagnostics_excuse_unread_secrets(again.diagnostics);
    again.pipeline = pipeline_load_inferring(file->path, file->pipeline->state_dir, connectors, again.diagnostics);
    return again;
}

void pipeline_file_clear(struct pipeline_file *file) {
    pipeline_free(file->pipeline);
    diagnostics_free(file->diagnostics);
    *file = (struct pipeline_file){.path = file->path};
}

struct pipeline_file *pipeline_file_take(struct pipeline_file *file) {
    struct pipeline_file *taken = mem_alloc(sizeof *taken);
    *taken = *file;
    taken->path = mem_strdup(file->path);
    *file = (struct pipeline_file){.path = file->path};
    return taken;
}

void pipeline_file_free(struct pipeline_file *file) {
    if (!file) return;
    pipeline_file_clear(file);
    mem_free((char *)file->path);
    mem_free(file);
}

void pipeline_files_free(struct pipeline_files *files) {
    for (size_t i = 0; i < files->count; i++) pipeline_file_clear(&files->items[i]);
    arena_free(files->arena);
}
