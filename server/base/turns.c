#include "server/base/turns.h"

enum { OVERHEAD = 1 << 17 }; /* what any piece of work costs besides its own */

double sm_charge_for(const sm_caller *caller, double cost) {
    return (cost + OVERHEAD) / (caller ? sm_weight_of(caller) : 1);
}

static const sm_turn *first_of(const sm_turns *turns, bool low_priority) {
    const sm_turn *first = turns->first;
    while (first && first->low_priority != low_priority)
        first = first->next;
    return first;
}

/* A turn that is taken out of order does not move the clock past those that still wait. */
static double present(const sm_turns *turns, bool low_priority) {
    const sm_turn_clock *clock = &turns->clocks[low_priority];
    const sm_turn *first = first_of(turns, low_priority);
    return first ? SM_MIN(clock->now, first->due) : clock->latest;
}

void sm_turns_add(sm_turns *turns, sm_turn *turn) {
    sm_turn_clock *clock = &turns->clocks[turn->low_priority];
    const int account = sm_account_of(turn);
    sm_turn *before = clock->accounts[account].newest;
    clock->now = present(turns, turn->low_priority);
    turn->due = SM_MAX(clock->now, clock->accounts[account].paid);
    clock->accounts[account].paid = turn->due + sm_charge_for(turn->caller, turn->cost);
    clock->accounts[account].newest = turn;
    clock->latest = SM_MAX(clock->latest, clock->accounts[account].paid);

    sm_turn **link = before ? &before->next : &turns->first;
    while (*link && ((*link)->low_priority != turn->low_priority || (*link)->due <= turn->due))
        link = &(*link)->next;
    turn->next = *link;
    *link = turn;
}

bool sm_is_in_debt(const sm_turns *turns, const sm_turn *turn) {
    enum { STEPS = 3 };
    const sm_turn *first = first_of(turns, turn->low_priority);
    return turn->due >= first->due + STEPS * sm_charge_for(first->caller, first->cost);
}

sm_turn *sm_turns_drop(sm_turns *turns, sm_turn **link) {
    sm_turn *turn = *link;
    sm_turn **newest = &turns->clocks[turn->low_priority].accounts[sm_account_of(turn)].newest;
    if (*newest == turn)
        *newest = NULL;
    *link = turn->next;
    turn->next = NULL;
    return turn;
}

sm_turn *sm_turns_take(sm_turns *turns, sm_turn **link) {
    turns->clocks[(*link)->low_priority].now = (*link)->due;
    return sm_turns_drop(turns, link);
}
