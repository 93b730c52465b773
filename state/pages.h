/*
 * A key's items in time order, for when they outgrow the key's own entry. They are cut into pages, each an entry of
 * FAMILY_PAGES whose value is the owner's to lay out, under a B-tree in FAMILY_PARTS. So a row reads, and a commit
 * writes, only the pages that it touches.
 *
 * A page has an expiry like any entry, and its owner removes it when a scan finds it due and nothing is left in it.
 * A page's key starts with the key that it belongs to. No call here holds an entry of FAMILY_PARTS when it returns.
 */
#pragma once

#include "core/base/arena.h"
#include "state/keyed.h"

/* About how large a page should be. Smaller ones cost more entries, and larger ones more to read and write. */
#define STATE_PAGE_BYTES 4096

struct page_list {
    struct state_shard *shard; /* FAMILY_PAGES. */
    struct str key;
    uint8_t number;        /* A key may have several lists. */
    struct arena *scratch; /* Left as it was found. */
};

/* Pages are ordered by time, then by serial. No item of a page is earlier than its time, or later than the next's. */
struct page_id {
    int64_t time_us, serial;
};

/* Positions for pages_locate: before and after all pages of that time. */
static inline struct page_id before_pages_at(int64_t time_us) { return (struct page_id){time_us, INT64_MIN}; }
static inline struct page_id after_pages_at(int64_t time_us) { return (struct page_id){time_us, INT64_MAX}; }

struct page_place {
    bool has_page, has_next;
    struct page_id page; /* The last page at or before the position. */
    struct page_id next; /* The first page after it. */
};

bool pages_locate(const struct page_list *list, struct page_id position, struct page_place *place, struct error *err);
/*
 * A place with its page open. It spares the search for a position at the same place, as the next row's mostly is. Zero
 * it at first, and whenever pages have been split, removed or spilled. It is for one list number.
 */
struct page_cursor {
    const char *key; /* The `data` of the list's key. */
    struct page_place place;
    struct state_entry *page; /* NULL unless the place has one. */
};

bool pages_seek(const struct page_list *list, struct page_id position, struct page_cursor *cursor, struct error *err);
/* The page that an item of this time goes into, which is made if every page is later. */
bool pages_seek_for_insert(const struct page_list *list, int64_t time_us, struct page_cursor *cursor,
                           struct error *err);

/* A page that has never been opened has an empty value, and never expires. */
bool page_open(const struct page_list *list, struct page_id id, struct state_entry **page, struct error *err);
/*
 * Makes and opens a page for the items from `time_us` on, which have been or would be in page `*id`. That must be the
 * last page of its own time. `*id` becomes the new page's.
 */
bool page_split(const struct page_list *list, struct page_id *id, int64_t time_us, struct state_entry **page,
                struct error *err);
bool page_remove(const struct page_list *list, struct state_entry *page, struct error *err);
/* Removes a page that a scan has given. If none is left in the key's `list_count` lists, its own entry goes too. */
bool page_retire(struct state_shard *shard, struct state_entry *page, uint8_t list_count, struct arena *scratch,
                 struct error *err);
