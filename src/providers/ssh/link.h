/* One connection, which the places with the same settings share, and which outlasts them a while.
 */
#pragma once

#include "providers/ssh/client.h"

typedef struct fp_ssh_link fp_ssh_link;

fp_ssh_link *fp_ssh_link_get(const fp_service *service, fp_error *err);
void fp_ssh_link_release(fp_ssh_link *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_ssh_link, fp_ssh_link_release)

/* Makes the next user of these settings connect afresh. */
void fp_ssh_links_retire(const fp_service *service);

const fp_ssh_login *fp_ssh_link_login(const fp_ssh_link *link);

/* As fp_ssh_client_start. */
int fp_ssh_link_run(const fp_ssh_link *link, const char *script, fp_ssh_client *client,
                    fp_error *err);
