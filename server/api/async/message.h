/* The heads of stored jobs' messages. Each is a run of strings that end with a zero byte:
 *
 *     a request   its path, Content-Type, Accept and id; then its query's names and values in turn
 *     a reply     its status in decimal; then its headers' names and values in turn
 *
 * Databases hold these, so the layout never changes without a migration. */
#pragma once

#include "server/http/exchange.h"

bool sm_pack_request(const sm_exchange *exchange, sm_buffer *head, sm_error *error);

/* The exchange borrows from the head. */
void sm_unpack_request(sm_exchange *exchange, sm_bytes head);

bool sm_pack_reply(const sm_reply *reply, sm_buffer *head);
void sm_unpack_reply(sm_reply *reply, sm_bytes head);
