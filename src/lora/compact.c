#include "lora/compact.h"

/* OpenSSL's newer interface would link the whole library into this static program. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <sys/sendfile.h>

#include "base/files.h"
#include "lora/config.h"
#include "lora/energy.h"
#include "lora/numbers.h"

typedef struct {
    const fp_adapter *adapter;
    const int *ranks;
    int folder, weights;
    GArray *tensors; /* in the order of the adapter's */
    json_t *shapes;  /* that are new */
    GPtrArray *spectra;
} compaction;

static fp_tensor *new_tensor(const compaction *job, guint position)
{
    return &g_array_index(job->tensors, fp_tensor, position);
}

static void set_rank(compaction *job, guint position, size_t dimension, int rank)
{
    fp_tensor *tensor = new_tensor(job, position);
    tensor->elements = tensor->elements / fp_tensor_dimension(tensor, dimension) * rank;
    tensor->shape = json_copy(tensor->shape);
    json_array_set_new(tensor->shape, dimension, json_integer(rank));
    json_array_append_new(job->shapes, tensor->shape);
}

static int write_module(compaction *job, guint index, fp_error *err)
{
    const fp_module *module = fp_adapter_module(job->adapter, index);
    g_auto(fp_decomposition) parts = { 0 };
    g_autofree double *a = NULL, *b = NULL;
    if (fp_decompose(job->adapter, module, &parts, err) < 0)
        return -1;
    g_ptr_array_add(job->spectra, fp_spectrum_of(&parts));
    fp_truncate(&parts, job->ranks[index], &a, &b);
    return fp_tensor_write(job->weights, new_tensor(job, module->a), a, err) < 0
               ? -1
               : fp_tensor_write(job->weights, new_tensor(job, module->b), b, err);
}

static int copy_tensor(const compaction *job, guint position, fp_error *err)
{
    const fp_tensor *old = fp_adapter_tensor(job->adapter, position);
    off_t from = old->offset, end = from + fp_tensor_size(old);
    errno = ENODATA;
    bool is_going = lseek(job->weights, new_tensor(job, position)->offset, SEEK_SET) >= 0;
    while (is_going && from < end)
        is_going =
            sendfile(job->weights, job->adapter->weights.fd, &from, (size_t)(end - from)) > 0;
    return is_going ? 0 : fp_fail_errno(err, "copy %s", old->name);
}

static int write_weights(compaction *job, fp_error *err)
{
    const fp_adapter *adapter = job->adapter;
    for (guint i = 0; i < adapter->modules->len; i++) {
        set_rank(job, fp_adapter_module(adapter, i)->a, 0, job->ranks[i]);
        set_rank(job, fp_adapter_module(adapter, i)->b, 1, job->ranks[i]);
    }
    if (fp_safetensors_begin(job->weights, job->tensors, adapter->weights.header, err) < 0)
        return -1;
    for (guint i = 0; i < adapter->modules->len; i++)
        if (write_module(job, i, err) < 0)
            return -1;
    for (guint i = 0; i < job->tensors->len; i++)
        if (new_tensor(job, i)->shape == fp_adapter_tensor(adapter, i)->shape &&
            copy_tensor(job, i, err) < 0)
            return -1;
    return 0;
}

/* {bytes, sha256}, or NULL. It has the form of a thread's function. */
static void *describe_file(void *fd)
{
    SHA256_CTX sum;
    unsigned char piece[1 << 16], digest[SHA256_DIGEST_LENGTH];
    char hex[2 * sizeof digest + 1];
    json_int_t size = 0;
    ssize_t got;
    SHA256_Init(&sum);
    for (; (got = pread(*(const int *)fd, piece, sizeof piece, size)) > 0; size += got)
        SHA256_Update(&sum, piece, (size_t)got);
    SHA256_Final(digest, &sum);
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(hex + 2 * i, 3, "%02x", digest[i]);
    return got < 0 ? NULL : json_pack("{sI ss}", "bytes", size, "sha256", hex);
}

static json_t *describe_modules(const compaction *job)
{
    json_t *modules = json_array();
    for (guint i = 0; i < job->spectra->len; i++) {
        const fp_module *module = fp_adapter_module(job->adapter, i);
        double kept = fp_energy_kept((fp_spectrum **)job->spectra->pdata + i, job->ranks + i, 1);
        json_array_append_new(modules,
                              json_pack("{ss si si sf}", "name", module->name, "original_rank",
                                        module->rank, "rank", job->ranks[i], "energy_kept", kept));
    }
    return modules;
}

static int write_json(int folder, const char *name, const json_t *value, fp_error *err)
{
    g_autofree char *text = json_dumps(value, JSON_INDENT(2));
    fp_autoclose int file = openat(folder, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    return file < 0 || dprintf(file, "%s\n", text) < 0 ? fp_fail_errno(err, "write %s", name) : 0;
}

static json_t *fill(compaction *job, fp_error *err)
{
    GThread *hashing = g_thread_new("sha256", describe_file, (int *)&job->adapter->weights.fd);
    int status = write_weights(job, err);
    g_autoptr(json_t) input = g_thread_join(hashing);
    if (status < 0)
        return NULL;
    g_autoptr(json_t) config = fp_config_with_ranks(job->adapter, job->ranks);
    g_autoptr(json_t) manifest = json_pack(
        "{si sO sf sO so sb ss so}", "format", 1, "rank", json_object_get(config, "r"),
        "energy_kept",
        fp_energy_kept((fp_spectrum **)job->spectra->pdata, job->ranks, job->spectra->len), "input",
        input, "output", describe_file(&job->weights), "task_quality_evaluated", false, "note",
        "Task quality was not evaluated: energy kept says nothing certain about accuracy.",
        "modules", describe_modules(job));
    if (!manifest)
        fp_error_set_errno(err, "read the weights for their checksums");
    return !manifest || write_json(job->folder, FP_ADAPTER_CONFIG, config, err) < 0 ||
                   write_json(job->folder, FP_COMPACT_MANIFEST, manifest, err) < 0
               ? NULL
               : g_steal_pointer(&manifest);
}

static json_t *fill_draft(const fp_adapter *adapter, const int *ranks, const char *draft,
                          fp_error *err)
{
    fp_autoclose int folder = open(draft, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    fp_autoclose int weights =
        openat(folder, FP_ADAPTER_WEIGHTS, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (weights < 0) {
        fp_error_set_errno(err, "write " FP_ADAPTER_WEIGHTS);
        return NULL;
    }
    g_autoptr(GArray) tensors = g_array_copy(adapter->weights.tensors);
    g_autoptr(json_t) shapes = json_array();
    g_autoptr(GPtrArray) spectra = g_ptr_array_new_with_free_func(g_free);
    return fill(&(compaction){ adapter, ranks, folder, weights, tensors, shapes, spectra }, err);
}

json_t *fp_compact(const fp_adapter *adapter, const int *ranks, const char *out, fp_error *err)
{
    struct stat st;
    g_autofree char *path = g_canonicalize_filename(out, NULL), *parent = g_path_get_dirname(path);
    g_autofree char *draft = g_build_filename(parent, ".lora-draft-XXXXXX", NULL);
    if (lstat(path, &st) == 0) {
        fp_error_set(err, FP_ALREADY_EXISTS, "%s is there already; name a new folder", out);
        return NULL;
    }
    if (g_mkdir_with_parents(parent, 0777) < 0 || !g_mkdtemp_full(draft, 0777)) {
        fp_error_set_errno(err, "create %s", out);
        return NULL;
    }
    g_autoptr(json_t) manifest = fill_draft(adapter, ranks, draft, err);
    if (manifest && rename(draft, path) == 0)
        return g_steal_pointer(&manifest);
    if (manifest)
        fp_error_set_errno(err, "create %s", out);
    fp_remove_tree(AT_FDCWD, draft);
    return NULL;
}
