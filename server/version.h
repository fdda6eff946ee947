#pragma once

#define SM_VERSION "0.2.0"
