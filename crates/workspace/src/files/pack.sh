# shellcheck shell=sh disable=SC2154
# Prints a field with the number of bytes in the folder $path, then the folder as a tar archive.

enter "$path"
if stat -c %s . >/dev/null 2>&1; then set -- -c %s; else set -- -f %z; fi
find . -type f -exec stat "$@" {} + 2>/dev/null | awk '{ sum += $1 } END { printf "%.0f", sum }'
printf '\0'
# Without this variable, the tar of macOS adds a file of metadata for each file.
COPYFILE_DISABLE=1 exec tar -cf - .
