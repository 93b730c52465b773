#include "connectors/files/temporary_names.h"

#include "core/base/str.h"
#include "core/text/hex.h"

#define RANDOM_DIGITS 8

static const char *const endings[] = {
    ".tmp",        /* Flume, Syncthing, Office, and many scripts */
    ".temp",       /* The same scripts */
    ".filepart",   /* WinSCP */
    ".part",       /* Firefox, Nextcloud, KDE */
    ".partial",    /* rclone, Aspera, Internet Explorer */
    ".crdownload", /* Chrome, Edge */
    ".opdownload", /* Opera */
    ".download",   /* Safari */
    ".gstmp",      /* gsutil, gcloud storage */
    ".crswap",     /* Chrome, for a web page that saves a file */
    ".minio",      /* The MinIO client, after .part */
    ".!qb",        /* qBittorrent */
    ".writing",    /* Spring Integration */
    ".inprogress", ".in-progress",      ".uploading",   ".incomplete", ".!sync", /* Resilio */
    ".aria2",      ".lftp-pget-status", ".aspera-ckpt", /* The progress of the transfer beside it. */
};

/*
 * The AWS CLI and boto3 add a dot and 8 random hexadecimal digits of both cases. Real names end in a date or in a hash
 * too, but a date has no letter, and a hash is in one case and seldom follows an extension.
 */
static bool has_random_ending(const char *base, const char *dot) {
    const char *digits = dot + 1;
    if (strlen(digits) != RANDOM_DIGITS || strspn(digits, HEX_DIGITS) != RANDOM_DIGITS) return false;
    bool has_lower = strpbrk(digits, "abcdef"), has_upper = strpbrk(digits, "ABCDEF");
    return (has_lower && has_upper) || ((has_lower || has_upper) && strchr(base, '.') < dot);
}

bool is_temporary_name(const char *base) {
    const char *dot = strrchr(base, '.');
    for (size_t i = 0; dot && i < COUNT_OF(endings); i++)
        if (strcasecmp(dot, endings[i]) == 0) return true;
    return dot && has_random_ending(base, dot);
}
