#pragma once

#define SM_VERSION "0.1.0"
