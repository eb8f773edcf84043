/* The front for code inside a sandbox: see call/protocol.h. All that it reads is hostile. */
#pragma once

#include "net/proxy/serve.h"

fp_call_server fp_serve_inside_call;
