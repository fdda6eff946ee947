#include "server/base/accounts.h"

enum { CHOICES = 32 }; /* neighbouring entries, of which a name may have any */

/* FNV-1a. */
static uint64_t hash_of(const char *name) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *name; name++)
        hash = (hash ^ (uint8_t)*name) * UINT64_C(0x100000001b3);
    return hash;
}

/* The name's own entry, or else the one that has been unused for longest, or else its first. */
static int choose(sm_accounts *all, uint64_t name) {
    const int first = 1 + (int)(name % (SM_MOST_ACCOUNTS - CHOICES));
    int unused = 0;
    for (int i = first; i < first + CHOICES; i++) {
        if (all->entries[i].name == name)
            return i;
        if (all->entries[i].users == 0 &&
            (!unused || all->entries[i].last_opened < all->entries[unused].last_opened))
            unused = i;
    }
    if (unused)
        all->entries[unused].name = name;
    return unused ? unused : first;
}

int sm_account_open(sm_accounts *all, const char *name) {
    const uint64_t hash = hash_of(name);
    pthread_mutex_lock(&all->lock);
    const int account = choose(all, hash);
    all->entries[account].users++;
    all->entries[account].last_opened = ++all->opened;
    pthread_mutex_unlock(&all->lock);
    return account;
}

void sm_account_close(sm_accounts *all, int account) {
    if (account == 0)
        return;
    pthread_mutex_lock(&all->lock);
    all->entries[account].users--;
    pthread_mutex_unlock(&all->lock);
}
