/* The parts of the files source that need no checkpoint: names, the order of the backlog, and inotify's events. */
#include "connectors/files/backlog.h"
#include "connectors/files/folder.h"
#include "connectors/files/watch.h"
#include "tests/unit/scratch_files.h"

static const char *const tree[] = {
    "a.json",
    "b.csv",
    "x.tmp",
    "a.json.filepart",
    "a.json.1f3c9a2b.partial",
    "b.json.PART",
    "b.csv.6eF5b5da",
    "b.csv_.gstmp",
    "Unconfirmed 1.crdownload",
    "~$b.csv",
    ".hidden",
    "_SUCCESS",
    "_k=v",
    "c.json._COPYING_",
    "sub/d.json",
    "sub/deep/e.csv",
    "_tmp/f.json",
    "sub/other.db",
    "p.db",
    "p.db-wal",
    "p.db.lock",
    "q.db",
    "p.db.spool/1",
    "p.rejects/part-1.json",
};

static const struct {
    struct folder_options options;
    const char *want;
} walks[] = {
    {{0}, "_k=v a.json b.csv"},
    {{.recursive = true}, "_k=v a.json b.csv sub/d.json sub/deep/e.csv sub/other.db"},
    {{.glob = "*.json", .recursive = true}, "a.json sub/d.json"},
    {{.glob = "*.{csv,{tm,zi}p}"}, "b.csv x.tmp"},
    {{.glob = "[ab].{json,}*"}, "a.json b.csv"},
    {{.glob = "sub/*/?.csv", .recursive = true}, "sub/deep/e.csv"},
    {{.glob = "\\{*"}, ""},
    {{.glob = "{*,*.????????}"}, "_k=v a.json a.json.filepart b.csv b.csv.6eF5b5da"},
};

struct collector {
    struct walker walker;
    struct backlog found;
};

static void ignore_folder(struct walker *walker, const char *name) { (void)walker, (void)name; }

static bool ignore_skipped(struct walker *walker, const char *path, int errno_value, struct error *err) {
    (void)walker, (void)path, (void)err;
    return errno_value == 0;
}

static bool collect(struct walker *walker, const char *name, struct stamp stamp, struct error *err) {
    (void)stamp, (void)err;
    struct backlog *found = &((struct collector *)walker)->found;
    backlog_move(found, backlog_add(found, name), QUEUE_READY);
    return true;
}

START_TEST(walks_the_input_files) {
    scratch_enter();
    for (size_t i = 0; i < COUNT_OF(tree); i++) scratch_write(tree[i], "1");
    ck_assert_int_eq(link("p.db", "linked.json"), 0);
    ck_assert_int_eq(symlink("..", "sub/loop"), 0);
    ck_assert_int_eq(mkfifo("pipe.json", 0600), 0);

    AUTO_ARENA struct arena *arena = arena_new();
    struct cancel stopping = {0};
    struct folder folder;
    ck_assert(folder_bind(&folder, scratch, &walks[_i].options, &(struct connector_binding){.arena = arena}));
    struct storage_place place;
    struct error err;
    ck_assert(storage_locate(&place, scratch, &(struct storage_options){0}, arena, &err));
    ck_assert(folder_open(&folder, &place,
                          &(struct connector_context){.checkpoint_path = "p.db", .stopping = &stopping}, &err));
    struct collector collector = {.walker = {ignore_folder, collect, ignore_skipped}};
    ck_assert(folder_walk(&folder, "", &collector.walker, &err));

    struct buffer names = {.arena = arena};
    for (struct found_file *file; (file = backlog_first(&collector.found, QUEUE_READY));) {
        struct stamp stamp;
        ck_assert(folder_find(&folder, file->name, &stamp));
        buffer_printf(&names, "%s%s", names.length ? " " : "", file->name);
        backlog_remove(&collector.found, file);
    }
    ck_assert_str_eq(buffer_text(&names), walks[_i].want);
    folder_close(&folder);
}
END_TEST

static struct found_file *slowly_find_first(struct found_file *const *files, size_t count, enum queue queue) {
    struct found_file *first = NULL;
    for (size_t i = 0; i < count; i++) {
        struct found_file *file = files[i];
        if (!file || file->queue != queue) continue;
        if (!first || (queue == QUEUE_WAITING ? file->due_us < first->due_us
                                              : file_order(file->stamp, file->name, first->stamp, first->name) < 0))
            first = file;
    }
    return first;
}

START_TEST(backlog_agrees_with_a_plain_list) {
    unsigned seed = 1;
    struct backlog backlog = {0};
    struct found_file *files[200] = {0};
    for (int64_t step = 0; step < 5000; step++) {
        size_t i = (size_t)rand_r(&seed) % COUNT_OF(files);
        AUTO_FREE char *name = mem_printf("%zu.json", i);
        ck_assert_ptr_eq(backlog_find(&backlog, name), files[i]);
        int action = rand_r(&seed) % 3;
        if (!files[i]) {
            files[i] = backlog_add(&backlog, name);
            files[i]->stamp.modified_ns = rand_r(&seed) % 20000000 - 10000000;
        } else if (action == 0) {
            backlog_remove(&backlog, files[i]);
            files[i] = NULL;
        } else if (action == 1) {
            backlog_move(&backlog, files[i], QUEUE_READY);
        } else {
            backlog_delay(&backlog, files[i], (int64_t)rand_r(&seed) * 5000 + step);
        }
        for (enum queue queue = QUEUE_WAITING; queue <= QUEUE_READY; queue++)
            ck_assert_ptr_eq(backlog_first(&backlog, queue), slowly_find_first(files, COUNT_OF(files), queue));
    }
    backlog_free(&backlog);
}
END_TEST

static bool describe(void *context, const struct change *change, struct error *err) {
    static const char *const kinds[] = {"created", "written", "finished", "attributes", "away", "folder", "lost"};
    (void)err;
    buffer_printf(context, "%s %s%s%s;", kinds[change->kind], change->name, change->old_name ? " from " : "",
                  change->old_name ? change->old_name : "");
    return true;
}

static void expect_changes(struct watch *watch, const char *want) {
    AUTO_BUFFER struct buffer got = {0};
    struct error err;
    ck_assert(watch_read(watch, describe, &got, &err));
    ck_assert_str_eq(buffer_text(&got), want);
}

START_TEST(watch_names_what_changed) {
    scratch_enter();
    scratch_write("in/sub/old", "1");
    struct watch *watch = watch_new();
    ck_assert(watch_add(watch, "in", "") && watch_add(watch, "in/sub", "sub"));
    scratch_write("in/sub/a", "1");
    expect_changes(watch, "created sub/a;written sub/a;finished sub/a;");
    ck_assert_int_eq(rename("in/sub/a", "in/b"), 0);
    expect_changes(watch, "away sub/a;finished b from sub/a;");
    ck_assert_int_eq(rename("in/sub", "outside"), 0);
    scratch_write("outside/c", "1");
    expect_changes(watch, "");
    ck_assert_int_eq(rename("outside/c", "in/c"), 0);
    ck_assert_int_eq(mkdir("in/new", 0700), 0);
    expect_changes(watch, "finished c;folder new;");
    ck_assert_int_eq(rename("in", "was-in"), 0);
    expect_changes(watch, "lost ;");
    watch_free(watch);
}
END_TEST

void add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, walks_the_input_files, walks);
    tcase_add_test(tests, backlog_agrees_with_a_plain_list);
    tcase_add_test(tests, watch_names_what_changed);
}
