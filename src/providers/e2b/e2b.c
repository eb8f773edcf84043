#include "services/kinds.h"

static const fp_field fields[] = {
    { "api_key", FP_FIELD_TEXT, "The account's API key", .required = true, .secret = true,
      .variable = "E2B_API_KEY" },
    { "template", FP_FIELD_TEXT, "What each sandbox starts from", .fallback = "base" },
    { "domain", FP_FIELD_HOST, "The service's domain", .variable = "E2B_DOMAIN",
      .fallback = "e2b.app" },
    { "api_url", FP_FIELD_URL, "In place of https://api.DOMAIN", .variable = "E2B_API_URL" },
    { "sandbox_url", FP_FIELD_URL, "One address for all sandboxes", .variable = "E2B_SANDBOX_URL" },
    { 0 },
};

const fp_service_kind fp_kind_e2b = {
    .name = "e2b",
    .help = "A sandbox of E2B's, or of a service that speaks its protocol",
    .purpose = FP_RUNS_SANDBOXES,
    .fields = fields,
    .is_implicit = true,
};
