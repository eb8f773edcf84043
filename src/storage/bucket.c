/* The kind of target that keeps each workspace as an object in S3. */
#include "base/files.h"
#include "base/scratch.h"
#include "services/kinds.h"
#include "storage/s3.h"
#include "storage/target.h"

/* The latest download, because someone who browses a workspace asks for it again and again. */
static GMutex lock;
static struct {
    char *address, *etag;
    int file;
} latest = { .file = -1 };

static char *key_of(const char *name)
{
    return g_strconcat(name, FP_ARCHIVE_SUFFIX, NULL);
}

static int name_the_cause(const fp_service *target, const char *name, fp_error *err)
{
    return err->code == FP_NOT_FOUND  ? fp_storage_fail_absent(target, name, err)
           : err->code == FP_CONFLICT ? fp_storage_fail_changed(target, name, err)
                                      : -1;
}

static int reopen(int file)
{
    return open(fp_name_of_fd(file).text, O_RDONLY | O_CLOEXEC);
}

static int recall(const char *address, char **etag)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    int file = g_strcmp0(latest.address, address) == 0 ? reopen(latest.file) : -1;
    *etag = file < 0 ? NULL : g_strdup(latest.etag);
    return file;
}

static void remember(const char *address, const char *etag, int file)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    g_free(latest.address);
    g_free(latest.etag);
    fp_close(&latest.file);
    latest.address = g_strdup(address);
    latest.etag = g_strdup(etag);
    latest.file = file < 0 ? -1 : reopen(file);
}

/* Names are used again, and another server could get the copy by saying that it has not changed. */
static char *address_of(const fp_service *target, const char *name)
{
    static const char *const places[] = { "endpoint", "region", "bucket", "prefix" };
    GString *address = g_string_new(target->tenant);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        const char *place = fp_service_text(target, places[i]);
        g_string_append_printf(address, " %s", place ? place : "");
    }
    g_string_append_printf(address, " %s", name);
    return g_string_free(address, FALSE);
}

static int fetch(const fp_service *target, const char *name, char **version, fp_error *err)
{
    g_autofree char *key = key_of(name), *known = NULL;
    g_autofree char *address = address_of(target, name);
    fp_autoclose int earlier = recall(address, &known), file = fp_scratch_file(err);
    int is_new = file < 0 ? -1 : fp_s3_get(target, key, known, file, version, err);
    if (is_new < 0)
        return name_the_cause(target, name, err);
    if (is_new && !g_str_equal(*version, "*"))
        remember(address, *version, file);
    return fp_take_fd(is_new ? &file : &earlier);
}

static int store(const fp_service *target, const char *name, int archive, const char *expected,
                 char **version, fp_error *err)
{
    g_autofree char *key = key_of(name);
    return fp_s3_put(target, key, archive, expected, version, err) < 0
               ? name_the_cause(target, name, err)
               : 0;
}

static int remove_object(const fp_service *target, const char *name, fp_error *err)
{
    g_autofree char *key = key_of(name);
    remember(NULL, NULL, -1);
    return fp_s3_delete(target, key, err) < 0 ? name_the_cause(target, name, err) : 0;
}

static int list(const fp_service *target, const char *after, size_t limit, json_t *found,
                fp_error *err)
{
    g_autofree char *past = *after ? key_of(after) : g_strdup("");
    for (int more = 1, pages = 0; more && json_array_size(found) < limit && pages < 100; pages++) {
        g_autoptr(json_t) page = json_array();
        if ((more = fp_s3_list(target, "", past, page, err)) < 0)
            return -1;
        for (size_t i = 0; i < json_array_size(page) && json_array_size(found) < limit; i++) {
            json_t *object = json_array_get(page, i);
            g_free(past);
            past = g_strdup(json_string_value(json_object_get(object, "key")));
            if (!g_str_has_suffix(past, FP_ARCHIVE_SUFFIX))
                continue;
            json_object_del(object, "key");
            json_object_set_new(object, "name",
                                json_stringn(past, strlen(past) - strlen(FP_ARCHIVE_SUFFIX)));
            json_array_append(found, object);
        }
    }
    return 0;
}

static char *presign(const fp_service *target, const char *name, const char *method,
                     unsigned lifetime_s, fp_error *err)
{
    g_autofree char *key = key_of(name);
    return fp_s3_presign(target, key, method, lifetime_s, err);
}

/* Each becomes part of a host name or a path. */
static int check(const fp_service *target, fp_error *err)
{
    static const char *const rules[][3] = {
        { "bucket", "^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]\\z",
          "3 to 63 small letters, digits, '.' and '-', with no s3://" },
        { "region", "^[a-z0-9-]{1,40}\\z", "a name such as eu-west-1" },
        { "prefix", "^([\\w=-][\\w.=-]*+/?)+\\z", "a path such as team/workspaces" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        const char *value = fp_service_text(target, rules[i][0]);
        if (value && !g_regex_match_simple(rules[i][1], value, G_REGEX_RAW, 0))
            return fp_fail(err, FP_INVALID_ARGS, "%s is %s", rules[i][0], rules[i][2]);
    }
    return 0;
}

static int test(const fp_service *target, json_t *report, fp_error *err)
{
    return fp_storage_test(target, report, err) < 0 ? -1 : fp_s3_check_conditions(target, err);
}

static const fp_field fields[] = {
    { "bucket", FP_FIELD_TEXT, "A bucket that exists", .required = true },
    { "prefix", FP_FIELD_TEXT, "A folder in it" },
    { "region", FP_FIELD_TEXT, "The bucket's region", .variable = "AWS_REGION",
      .other_variable = "AWS_DEFAULT_REGION", .fallback = "us-east-1" },
    { "endpoint", FP_FIELD_URL, "A server other than AWS's" },
    { "access_key", FP_FIELD_TEXT, "The id of the access key", .variable = "AWS_ACCESS_KEY_ID" },
    { "secret_key", FP_FIELD_TEXT, "Its secret", .secret = true,
      .variable = "AWS_SECRET_ACCESS_KEY" },
    { "session_token", FP_FIELD_TEXT, "Of temporary credentials", .secret = true,
      .variable = "AWS_SESSION_TOKEN" },
    { 0 },
};

const fp_service_kind fp_kind_s3 = {
    "s3",
    "Keeps each workspace as NAME.tar.zst in a bucket",
    FP_KEEPS_WORKSPACES,
    fields,
    .check = check,
    .test = test,
};

const fp_storage fp_storage_s3 = { &fp_kind_s3, fetch, store, remove_object, list, presign };
