/* Runs once in the spawner, with every capability, before any sandbox exists. */
#include "isolate/root.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <sched.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "base/path.h"
#include "isolate/failure.h"
#include "isolate/image.h"
#include "isolate/mounts.h"

#define INSIDE (RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS)
#define INERT (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define READ_ONLY (MOUNT_ATTR_RDONLY | INERT)
#define STAGE_EMPTY_FILE FP_STAGE "/empty-file"

typedef struct {
    const fp_plan *plan;
    int root;
} builder;

static void enter_namespaces(const fp_plan *plan)
{
    if (plan->privileged) {
        MUST_FOR(FP_CAUSE_NAMESPACES, unshare(CLONE_NEWNS), "create a mount namespace");
        MUST(setgroups(0, NULL), "drop root's groups");
    } else {
        uid_t uid = plan->head.host_uid;
        gid_t gid = plan->head.host_gid;
        MUST_FOR(FP_CAUSE_NAMESPACES, unshare(CLONE_NEWUSER | CLONE_NEWNS),
                 "create a user namespace");
        MUST_FOR(FP_CAUSE_NAMESPACES, fp_write_id_maps("self", uid, uid, gid, gid),
                 "set up a user namespace");
    }
    MUST_FOR(FP_CAUSE_NAMESPACES, mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL),
             "set up a mount namespace");
}

static int place(const builder *build, const char *path, bool is_folder)
{
    return MUST(fp_make_place(build->root, path, is_folder, INSIDE), "create %s", path);
}

static void attach_and_close(const builder *build, int mount_fd, const char *path)
{
    fp_attach(mount_fd, build->root, path, INSIDE);
    close(mount_fd);
}

static void bind_host(const builder *build, const char *source, const char *path,
                      uint64_t attributes)
{
    attach_and_close(
        build, MUST(fp_clone_mount(AT_FDCWD, source, AT_RECURSIVE, attributes), "share %s", source),
        path);
}

static void bind_own(const builder *build, const char *source, const char *path)
{
    fp_autoclose int original = MUST(fp_look_up(build->root, source, INSIDE), "find %s", source);
    attach_and_close(build, MUST(fp_clone_mount(original, "", 0, READ_ONLY), "share %s", path),
                     path);
}

static void make_link(const builder *build, const char *path, const char *target)
{
    const char *name;
    fp_autoclose int parent =
        MUST(fp_make_parent(build->root, path, INSIDE, &name), "create %s", path);
    if (symlinkat(target, parent, name) < 0 && errno != EEXIST)
        fp_give_up(FP_CAUSE_OTHER, "create %s", path);
}

static void make_file(const builder *build, const fp_plan_step *step)
{
    fp_autoclose int handle = place(build, step->path, false);
    fp_autoclose int file =
        MUST(open(fp_name_of_fd(handle).text, O_WRONLY | O_CLOEXEC), "create %s", step->path);
    if (step->kind == FP_STEP_FILE) {
        MUST(fp_write_all(file, step->source, strlen(step->source)), "write %s", step->path);
    } else {
        struct stat st;
        fp_autoclose int source =
            MUST(open(step->source, O_RDONLY | O_NONBLOCK | O_CLOEXEC), "read %s", step->source);
        MUST(fstat(source, &st), "read %s", step->source);
        while (MUST(sendfile(file, source, NULL, INT_MAX / 2), "copy %s", step->source) > 0)
            ;
        MUST(fchmod(file, st.st_mode & S_IXUSR ? 0755 : 0644), "copy %s", step->source);
    }
    if (step->carried)
        bind_own(build, step->path, step->path);
}

/* The new root covers the state folder, so a folder of its cache is found on the stage. */
static int clone_source(const builder *build, const char *source)
{
    if (!fp_path_within(source, build->plan->state))
        return fp_clone_mount(AT_FDCWD, source, AT_RECURSIVE, READ_ONLY);
    char staged[PATH_MAX];
    snprintf(staged, sizeof staged, FP_STAGE_STATE "%s", source + strlen(build->plan->state));
    return fp_clone_mount(build->root, staged + 1, 0, READ_ONLY);
}

static void share(const builder *build, const fp_plan_step *step)
{
    const fp_plan *plan = build->plan;
    bool is_folder = fp_step_shares_folder(step);
    int clone = MUST(clone_source(build, step->source), "share %s", step->source);
    /* Where the file system cannot map owners, only what all may read is readable. */
    if (plan->privileged && step->as_owner)
        fp_map_owner(clone, plan->head.host_uid, plan->head.host_gid);
    char staged[64];
    snprintf(staged, sizeof staged, FP_STAGE_SHARE, (int)(step - plan->steps));
    attach_and_close(build, clone, is_folder ? staged : step->path);
    if (is_folder) {
        snprintf(staged, sizeof staged, FP_STAGE_MASK, (int)(step - plan->steps));
        close(place(build, staged, true));
        close(place(build, step->path, true));
    }
}

/* Also for a name that is not there yet, as long as its folder is. */
static void white_out(const builder *build, const fp_plan_step *step)
{
    char path[PATH_MAX + 64];
    const char *name, *relative = step->path + strlen(build->plan->steps[step->share].path);
    snprintf(path, sizeof path, FP_STAGE_SHARE "%s", step->share, relative);
    *strrchr(path, '/') = '\0';
    fp_autoclose int on_host = fp_look_up(build->root, path, INSIDE);
    if (on_host < 0 && errno == ENOENT)
        return;
    snprintf(path, sizeof path, FP_STAGE_MASK "%s", step->share, relative);
    fp_autoclose int folder = fp_make_parent(build->root, path, INSIDE, &name);
    if ((folder < 0 || mknodat(folder, name, S_IFCHR, 0) < 0) && errno != EEXIST &&
        errno != ENOTDIR)
        fp_give_up(FP_CAUSE_OTHER, "conceal %s", step->path);
}

static void conceal(const builder *build, const char *path)
{
    struct stat st;
    fp_autoclose int secret = fp_look_up(build->root, path, INSIDE);
    if (secret < 0 && errno == ENOENT)
        return;
    MUST(secret < 0 ? -1 : fstat(secret, &st), "conceal %s", path);
    bind_own(build, S_ISDIR(st.st_mode) ? FP_STAGE_EMPTY : STAGE_EMPTY_FILE, path);
}

static void take_step(const builder *build, const fp_plan_step *step)
{
    switch (step->kind) {
    case FP_STEP_FOLDER:
        close(place(build, step->path, true));
        break;
    case FP_STEP_FILE:
    case FP_STEP_COPY:
        make_file(build, step);
        break;
    case FP_STEP_LINK:
        make_link(build, step->path, step->source);
        break;
    case FP_STEP_SYSTEM:
        bind_host(build, step->source, step->path, READ_ONLY);
        break;
    case FP_STEP_TOOLCHAIN:
    case FP_STEP_DATA:
    case FP_STEP_SINGLE_FILE:
        share(build, step);
        break;
    case FP_STEP_CONCEAL:
        if (step->share >= 0)
            white_out(build, step);
        else
            conceal(build, step->path);
        break;
    }
}

static void make_devices(const builder *build)
{
    static const char *const devices[] = { "/dev/null",   "/dev/zero",    "/dev/full",
                                           "/dev/random", "/dev/urandom", "/dev/tty" };
    static const char *const links[][2] = {
        { "/dev/fd", "/proc/self/fd" },       { "/dev/stdin", "/proc/self/fd/0" },
        { "/dev/stdout", "/proc/self/fd/1" }, { "/dev/stderr", "/proc/self/fd/2" },
        { "/dev/ptmx", "pts/ptmx" },
    };
    for (size_t i = 0; i < sizeof devices / sizeof *devices; i++)
        bind_host(build, devices[i], devices[i], MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID);
    for (size_t i = 0; i < sizeof links / sizeof *links; i++)
        make_link(build, links[i][0], links[i][1]);
    close(place(build, "/dev/pts", true));
}

static void stage_tree(const builder *build, const fp_plan_tree *tree)
{
    const fp_plan *plan = build->plan;
    char path[64];
    snprintf(path, sizeof path, FP_STAGE "/%s", tree->folder);
    if (!*tree->host_path) {
        close(place(build, path, true));
        return;
    }
    int clone =
        MUST(fp_clone_mount(AT_FDCWD, tree->host_path, 0, READ_ONLY), "share %s", tree->host_path);
    if (plan->head.map_tree_owners)
        MUST_FOR(FP_CAUSE_IDMAP, fp_map_owner(clone, plan->head.host_uid, plan->head.host_gid),
                 "map the owner of %s", tree->host_path);
    attach_and_close(build, clone, path);
}

static void mount_tmpfs(const builder *build, const char *path)
{
    fp_autoclose int folder = place(build, path, true);
    MUST(mount("tmpfs", fp_name_of_fd(folder).text, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755"),
         "mount a tmpfs");
}

static void make_stage(const builder *build, int state)
{
    mount_tmpfs(build, FP_STAGE);
    close(place(build, FP_STAGE_OLD_ROOT, true));
    close(place(build, FP_STAGE_EMPTY, true));
    close(place(build, STAGE_EMPTY_FILE, false));
    attach_and_close(build, state, FP_STAGE_STATE);
    /* Without root, a new /proc can be mounted only while a whole one is in the namespace. */
    if (!build->plan->privileged)
        bind_host(build, "/proc", FP_STAGE "/proc", 0);
    for (size_t i = 0; i < build->plan->head.tree_count; i++)
        if (*build->plan->trees[i].folder)
            stage_tree(build, &build->plan->trees[i]);
}

static void make_mount_points(const builder *build)
{
    close(place(build, "/proc", true));
    close(place(build, "/tmp", true));
    if (!build->plan->head.has_image)
        close(place(build, build->plan->home, true));
    for (size_t i = 0; i < build->plan->head.tree_count; i++)
        if (*build->plan->trees[i].folder)
            close(place(build, build->plan->trees[i].path, true));
}

static void leave_host_root(int root)
{
    struct mount_attr read_only = { .attr_set = MOUNT_ATTR_RDONLY };
    MUST(mount_setattr(root, "", AT_EMPTY_PATH, &read_only, sizeof read_only), "protect the root");
    MUST(fchdir(root), "enter the root");
    MUST(syscall(SYS_pivot_root, ".", "."), "change the root");
    MUST(umount2(".", MNT_DETACH), "unmount the host's root");
    MUST(chdir("/"), "enter the root");
}

void fp_root_build(const fp_plan *plan)
{
    enter_namespaces(plan);
    /* The new root is assembled on top of the state folder. */
    int state = MUST(fp_clone_mount(AT_FDCWD, plan->state, 0, INERT), "share %s", plan->state);
    if (plan->head.has_image)
        fp_image_mount_top(plan);
    else
        MUST_FOR(FP_CAUSE_NAMESPACES,
                 mount("tmpfs", plan->state, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755"),
                 "mount a tmpfs");
    fp_autoclose int root = MUST(fp_look_up(AT_FDCWD, plan->state, 0), "open the root");
    builder build = { plan, root };

    if (plan->head.has_image) /* so that init can move all of it at once */
        mount_tmpfs(&build, "/dev");
    make_stage(&build, state);
    make_devices(&build);
    make_mount_points(&build);
    for (size_t i = 0; i < plan->head.step_count; i++)
        take_step(&build, &plan->steps[i]);
    if (plan->head.has_image)
        fp_image_prepare_top(plan, root);
    leave_host_root(root);
}
