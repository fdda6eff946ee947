#pragma once

#include "server/http/exchange.h"

sm_handler sm_serve_page, sm_serve_asset;
