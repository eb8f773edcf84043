#include "services/loan.h"

#include "base/id.h"
#include "services/fields.h"

enum {
    MOST_LOANS = 1000
};

typedef struct {
    fp_id name;
    GStrv variables;
} loan;

static GMutex lock;
static GQueue loans; /* the one used last comes first */

GStrv fp_loan_select(const fp_service_kind *kind, char **environment)
{
    GStrv variables = NULL;
    const fp_field *field;
    for (size_t i = 0; (field = fp_field_at(kind, i)); i++) {
        const char *name = fp_field_variable_in(field, environment);
        if (name)
            variables =
                g_environ_setenv(variables, name, g_environ_getenv(environment, name), TRUE);
    }
    return variables;
}

static int differs_in_variables(const void *each, const void *variables)
{
    return !g_strv_equal((const char *const *)((const loan *)each)->variables, variables);
}

static int differs_in_name(const void *each, const void *name)
{
    return strcmp(((const loan *)each)->name.text, name);
}

static loan *find(const void *wanted, GCompareFunc differs)
{
    GList *link = g_queue_find_custom(&loans, wanted, differs);
    if (!link)
        return NULL;
    g_queue_unlink(&loans, link);
    g_queue_push_head_link(&loans, link);
    return link->data;
}

char *fp_loan_keep(char **variables)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    loan *kept = find(variables, differs_in_variables);
    if (!kept) {
        kept = loans.length < MOST_LOANS ? g_new0(loan, 1) : g_queue_pop_tail(&loans);
        g_strfreev(kept->variables);
        *kept = (loan){ fp_id_new(), g_strdupv(variables) };
        g_queue_push_head(&loans, kept);
    }
    return g_strdup(kept->name.text);
}

GStrv fp_loan_recall(const char *name)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    const loan *kept = name ? find(name, differs_in_name) : NULL;
    return kept ? g_strdupv(kept->variables) : NULL;
}
