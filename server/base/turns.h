/* A list of waiting work in which accounts take turns, so that each gets a share of the cost in
 * proportion to its weight. This is start-time fair queueing.
 *
 * The list has a clock, which counts cost and not time. A turn is due when its account's turn
 * before has been paid for, or now if that is past, and it goes in front of those that are due
 * later. So one who asks for little goes first, and one account alone keeps the order of arrival.
 * Idleness earns no credit, and debts are forgiven whenever nothing waits.
 *
 * Low-priority work has a clock and debts of its own, since it waits for threads and memory of its
 * own. Between the two kinds, the order is that of arrival.
 *
 * There is no lock here. */
#pragma once

#include "server/base/caller.h"

/* All zero is the least piece of work, without a caller. */
typedef struct sm_turn {
    const sm_caller *caller;
    double cost; /* as the `work` of an operation's call */
    bool low_priority;

    /* The list's. */
    double due;
    struct sm_turn *next;
} sm_turn;

/* Of one kind of work. */
typedef struct {
    double now, latest; /* when the last to be taken was due; when every debt will be paid */
    struct {
        double paid;
        sm_turn *newest; /* NULL once that has left */
    } accounts[SM_MOST_ACCOUNTS];
} sm_turn_clock;

/* All zero is an empty list. */
typedef struct {
    sm_turn *first;
    sm_turn_clock clocks[2];
} sm_turns;

static inline int sm_account_of(const sm_turn *turn) {
    return turn->caller ? turn->caller->account : 0;
}

/* By how much a piece of work puts off its caller's next turn. */
double sm_charge_for(const sm_caller *caller, double cost);

/* The turn and its caller must last until it has left the list. */
void sm_turns_add(sm_turns *turns, sm_turn *turn);

/* Whether a listed turn is due well after the first, as it is once its account has had more than
 * its share. A little does not count, since the clock moves in steps as large as the others' work.
 */
bool sm_is_in_debt(const sm_turns *turns, const sm_turn *turn);

/* These take out the turn that `link` points to: to do it, or to give it up. */
sm_turn *sm_turns_take(sm_turns *turns, sm_turn **link);
sm_turn *sm_turns_drop(sm_turns *turns, sm_turn **link);
