#include "limits/layer_size.h"

#include <sys/xattr.h>

#include "base/files.h"
#include "base/state.h"
#include "limits/tree_walk.h"

/* On the layer's own folder, which no sandbox sees. Another way of counting needs another name. */
static const char attribute[] = "user.forkpen.size1";

static int64_t layer_size(const fp_id *layer)
{
    int64_t bytes;
    fp_autoclose int fd =
        fp_open_beneath(fp_state.layers_fd, layer->text, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0)
        return 0;
    if (fgetxattr(fd, attribute, &bytes, sizeof bytes) == sizeof bytes)
        return bytes;
    g_autoptr(fp_tree_walk) walk = fp_tree_walk_new(fd);
    fp_tree_walk_advance(walk, G_MAXINT64);
    bytes = fp_tree_walk_bytes(walk);
    fsetxattr(fd, attribute, &bytes, sizeof bytes, 0);
    return bytes;
}

int64_t fp_layers_size(const fp_id *layers, size_t count)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += layer_size(&layers[i]);
    return bytes;
}
