#include "tools/page.h"

enum {
    DEFAULT_PAGE = 100,
    LARGEST_PAGE = 1000,
};

int64_t fp_page_size(const fp_call *call)
{
    int64_t asked = fp_arg_integer(call, "limit", DEFAULT_PAGE);
    return CLAMP(asked, 1, LARGEST_PAGE);
}
