/* A helper's side of codecs/orders.h. */
#pragma once

#include "server/sandbox/channel.h"

/* Loads the libraries, while files can still be opened. */
void sm_load_codecs(void);

/* Carries out the orders about one file. */
void sm_serve(const sm_channel *channel);
