/*
 * Who has each sandbox. `sandboxes/ID` is its *entry*: {id, name, tenant, settings, member, life},
 * and `archive` while it moves. `names/TENANT/HASH` gives its name to it alone.
 */
#pragma once

#include "cluster/documents.h"
#include "sandbox/sandbox.h"

/* By id, or by a name as from fp_sandbox_key. Returns whether there is one, or -1. */
int fp_entry_find(const char *key, fp_document *entry, fp_error *err);

/* As this member's. It is already_exists if another sandbox has the name, or another member has it.
 */
int fp_entry_add(const fp_sandbox *sandbox, fp_error *err);

/* Gives it to this member, or to none. `archive` is NULL once it has arrived. It may conflict. */
int fp_entry_assign(fp_document *entry, bool is_mine, const char *archive, fp_error *err);

int fp_entry_remove(const fp_document *entry, fp_error *err);
int fp_entries_remove_of_tenant(const char *tenant, fp_error *err);

bool fp_entry_is_mine(const fp_document *entry);
fp_settings *fp_entry_settings(const fp_document *entry, fp_error *err);

/* Only one thread at a time publishes, saves or loads a sandbox. Take it before any hold. */
typedef char fp_entry_lock;
fp_entry_lock *fp_entry_lock_take(const char *id);
void fp_entry_lock_release(fp_entry_lock *lock);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_entry_lock, fp_entry_lock_release)
