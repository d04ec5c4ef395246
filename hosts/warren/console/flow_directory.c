#include "flow_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "flow_file.h"
#include "secret_file.h"

/* Uses an HMAC, because a plain digest would let a browser test guesses of a password in the
 * file. */
static char *compute_version(warren_bytes content)
{
    static char *key;
    if (!key)
        key = g_uuid_string_random();
    return g_compute_hmac_for_data(G_CHECKSUM_SHA256, (const guchar *)key, strlen(key),
                                   (const guchar *)content.data, content.size);
}

static bool read_open_file(int fd, struct flow_directory_file *file, GError **error)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return host_error_set(error, "%s is not a plain file", file->path);
    if (status.st_size > MAX_FLOW_FILE_SIZE)
        return host_error_set(error, "%s is above the limit of 1 MiB", file->path);
    if (!read_secret_fd(fd, &file->arena, &file->content))
        return host_error_set_errno(error, "cannot read", file->path);
    file->version = compute_version(file->content);
    file->mode = status.st_mode & 0777;
    return true;
}

static bool read_path(struct flow_directory_file *file, GError **error)
{
    int fd = open(file->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno == ELOOP)
        return host_error_set(error, "%s is a link, and the console follows none", file->path);
    if (fd < 0 && errno != ENOENT)
        return host_error_set_errno(error, "cannot read", file->path);
    if (fd < 0) {
        file->version = g_strdup("");
        return true;
    }
    bool read = read_open_file(fd, file, error);
    close(fd);
    return read;
}

bool flow_directory_read(const char *directory, const char *name, struct flow_directory_file *file,
                         GError **error)
{
    *file = (struct flow_directory_file){.path = g_build_filename(directory, name, nullptr)};
    if (!is_plain_name(name))
        return host_error_set(error,
                              "a file's name cannot be empty, start with a dot or hold a slash");
    return read_path(file, error);
}

void flow_directory_file_release(struct flow_directory_file *file)
{
    arena_wipe(&file->arena);
    g_free(file->version);
    g_free(file->path);
}

/* Compares the version after the slow write, to minimize the race with the rename. */
static bool rename_if_unchanged(const struct flow_directory_file *file, const char *temporary,
                                GError **error)
{
    [[gnu::cleanup(flow_directory_file_release)]] struct flow_directory_file current = {
        .path = g_strdup(file->path)};
    if (!read_path(&current, error))
        return false;
    if (g_strcmp0(current.version, file->version) != 0)
        return host_error_set(error, "%s was changed by another program during the save",
                              file->path);
    if (rename(temporary, file->path) == 0)
        return true;
    return host_error_set_errno(error, "cannot write", file->path);
}

static void preserve_owner(int fd, const char *path)
{
    struct stat old;
    if (lstat(path, &old) == 0 && fchown(fd, old.st_uid, old.st_gid) < 0)
        log_message(WARREN_LOG_WARNING, path, "now belongs to this user: %s", g_strerror(errno));
}

bool flow_directory_write(const struct flow_directory_file *file, warren_bytes content, mode_t mode,
                          GError **error)
{
    g_autofree char *directory = g_path_get_dirname(file->path);
    g_autofree char *temporary = g_build_filename(directory, ".warren-XXXXXX", nullptr);
    int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, (int)mode);
    if (fd < 0)
        return host_error_set_errno(error, "cannot write in", directory);
    preserve_owner(fd, file->path);
    /* The umask applies only to a new file. */
    bool written = (!file->content.data || fchmod(fd, mode) == 0) &&
                   write_all(fd, content.data, content.size) && fsync(fd) == 0;
    if (!written)
        host_error_set_errno(error, "cannot write", file->path);
    close(fd);
    if (!written || !rename_if_unchanged(file, temporary, error)) {
        unlink(temporary);
        return false;
    }
    fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
    return true;
}
