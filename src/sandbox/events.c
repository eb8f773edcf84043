#include "sandbox/events.h"

#include <sys/eventfd.h>

#include "sandbox/records.h"

enum {
    MOST_BYTES = 8 << 20, /* in each shelf */
    OVERHEAD = 256,
};

/* Events keep their sandbox's settings, which can be far larger than they are. Those count once. */
typedef struct {
    size_t events, bytes;
} share;

typedef struct {
    GQueue events;
    GHashTable *shares; /* by fp_settings */
    size_t bytes;
    int64_t dropped; /* the newest id that has gone */
} shelf;

static GMutex lock;
static gint listeners; /* atomic */
static int64_t latest;
static shelf shelves[2]; /* output has its own, so that a flood pushes out nothing else */
static GList *bells;

static void clear_event(void *data)
{
    fp_event *event = data;
    g_free(event->data);
    g_clear_pointer(&event->settings, fp_settings_unref);
}

static void release_event(void *event)
{
    g_atomic_rc_box_release_full(event, clear_event);
}

static size_t weight(const fp_event *event)
{
    return strlen(event->data) + OVERHEAD;
}

static share *share_of(shelf *held, fp_settings *settings)
{
    if (!held->shares)
        held->shares = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    share *found = g_hash_table_lookup(held->shares, settings);
    if (found)
        return found;
    g_autofree char *text = settings ? fp_settings_encode(settings) : NULL;
    found = g_new0(share, 1);
    found->bytes = text ? MIN(sizeof *settings + strlen(text), MOST_BYTES / 2) : 0;
    held->bytes += found->bytes;
    g_hash_table_insert(held->shares, settings, found);
    return found;
}

static void shelve(shelf *held, fp_event *event)
{
    held->bytes += weight(event);
    share_of(held, event->settings)->events++;
    g_queue_push_tail(&held->events, event);
}

static void discard(shelf *held, GList *link)
{
    fp_event *event = link->data;
    share *its = share_of(held, event->settings);
    held->bytes -= weight(event);
    if (--its->events == 0) {
        held->bytes -= its->bytes;
        g_hash_table_remove(held->shares, event->settings);
    }
    g_queue_delete_link(&held->events, link);
    release_event(event);
}

static void trim(shelf *held, size_t most)
{
    while (held->bytes > most) {
        held->dropped = ((const fp_event *)held->events.head->data)->id;
        discard(held, held->events.head);
    }
}

void fp_events_open(void)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (g_atomic_int_add(&listeners, 1) == 0)
        latest = shelves[0].dropped = shelves[1].dropped = MAX(latest + 1, g_get_real_time());
}

void fp_events_close(void)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!g_atomic_int_dec_and_test(&listeners))
        return;
    trim(&shelves[0], 0);
    trim(&shelves[1], 0);
}

bool fp_events_are_wanted(void)
{
    return g_atomic_int_get(&listeners) > 0;
}

void fp_events_publish_of(const char *type, const fp_sandbox *sandbox, json_t *data)
{
    g_autoptr(json_t) all = data;
    if (!fp_events_are_wanted())
        return;
    json_object_set_new(all, "time", fp_json_time(g_get_real_time()));
    if (sandbox) {
        json_object_set_new(all, "sandbox", json_string(sandbox->name));
        json_object_set_new(all, "sandbox_id", json_string(sandbox->id.text));
    }
    fp_event *event = g_atomic_rc_box_new(fp_event);
    *event = (fp_event){ .type = type,
                         .data = fp_json_text(all, JSON_COMPACT),
                         .sandbox = sandbox ? sandbox->id : (fp_id){ "" },
                         .settings = sandbox ? fp_settings_ref(sandbox->settings) : NULL };
    shelf *held = &shelves[g_str_equal(type, "output")];
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    event->id = ++latest;
    shelve(held, event);
    trim(held, MOST_BYTES);
    for (const GList *bell = bells; bell; bell = bell->next)
        eventfd_write(GPOINTER_TO_INT(bell->data), 1);
}

void fp_events_publish(const char *type, const fp_id *sandbox, json_t *data)
{
    fp_error ignored;
    g_autoptr(fp_sandbox) record = NULL;
    if (fp_events_are_wanted() &&
        (!sandbox || fp_records_find(sandbox->text, &record, &ignored) > 0))
        fp_events_publish_of(type, record, data);
    else
        json_decref(data);
}

static void forget_on(shelf *held, const char *tenant)
{
    for (GList *link = held->events.head, *next; link; link = next) {
        const fp_event *event = link->data;
        next = link->next;
        if (event->settings && g_strcmp0(event->settings->owner.tenant, tenant) == 0)
            discard(held, link);
    }
}

void fp_events_forget_tenant(const char *tenant)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (size_t i = 0; i < G_N_ELEMENTS(shelves); i++)
        forget_on(&shelves[i], tenant);
}

int64_t fp_events_latest(void)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return latest;
}

static int64_t id_at(const GList *link)
{
    return link ? ((const fp_event *)link->data)->id : INT64_MAX;
}

/* From the end, where a follower who keeps up is. */
static const GList *first_after(const shelf *held, int64_t id)
{
    const GList *first = NULL;
    for (const GList *link = held->events.tail; link && id_at(link) > id; link = link->prev)
        first = link;
    return first;
}

GPtrArray *fp_events_after(int64_t id, size_t most, bool *gap)
{
    GPtrArray *found = g_ptr_array_new_with_free_func(release_event);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    const GList *next[] = { first_after(&shelves[0], id), first_after(&shelves[1], id) };
    *gap = id < shelves[0].dropped || id < shelves[1].dropped || id > latest;
    while (found->len < most) {
        const GList **older = &next[id_at(next[1]) < id_at(next[0])];
        if (!*older)
            break;
        g_ptr_array_add(found, g_atomic_rc_box_acquire((*older)->data));
        *older = (*older)->next;
    }
    return found;
}

void fp_events_notify(int bell)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    bells = g_list_prepend(bells, GINT_TO_POINTER(bell));
}

void fp_events_withdraw(int bell)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    bells = g_list_remove(bells, GINT_TO_POINTER(bell));
}
