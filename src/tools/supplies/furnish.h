/* Gives a new sandbox its app's assets, and its skill's files and packages. */
#pragma once

#include "assets/kit.h"
#include "core/tool.h"
#include "environments/environment.h"
#include "live/lifecycle.h"

/* clang-format off */
#define FP_INSTALL_SUGGESTED_ARG                                                               \
    { "install_suggested", FP_BOOLEAN, "Also install what lines such as `pip install X` in the " \
      "skill's text name", .for_tenants = true }
/* clang-format on */

/* Those of the settings' app, if they name one. */
int fp_furnish_app(const fp_call *call, fp_settings *settings, fp_error *err);

/* Takes over `requirements`, which may be NULL after a failure, and holds the call to its policy.
 */
fp_environment *fp_environment_for_call(const fp_call *call, fp_settings *settings,
                                        fp_requirements *requirements,
                                        const json_t *install_settings, fp_error *err);

/* An install that the sandbox's start is to run. */
typedef struct fp_pending_install fp_pending_install;
void fp_pending_install_unref(fp_pending_install *install);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_pending_install, fp_pending_install_unref)

/* `*install` stays NULL if the cache has all that the skill needs. */
int fp_furnish_skill(fp_call *call, const fp_kit *kit, fp_settings *settings,
                     fp_pending_install **install, fp_error *err);

/* In these two `install` may be NULL. */
fp_initializer fp_pending_install_initializer(fp_pending_install *install);

/* Waits for the start to end, and meanwhile tells the caller what the installer says. */
fp_sandbox *fp_pending_install_await(fp_pending_install *install, fp_call *call,
                                     const fp_id *sandbox, fp_error *err);

/* For an install on the caller's own thread. */
fp_onlooker fp_call_onlooker(fp_call *call);

/* The end of what was said during a sandbox's install, if that failed; or NULL. */
json_t *fp_failed_install_output(const fp_id *sandbox);
