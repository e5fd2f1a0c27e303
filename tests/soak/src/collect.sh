# shellcheck shell=sh
# Prints "DIGEST OWNER PATH" for each file on this host that is, or is in, one named $prefix*, and
# removes them. So it does the records of background jobs, which are meant to outlast a lost link.
find / -xdev -name "${prefix:?}*" -prune | while IFS= read -r top; do
    find "$top" -type f | while IFS= read -r file; do
        digest=$(sha1sum <"$file")
        echo "${digest%% *} $(stat -c %U "$file") $file"
    done
    rm -r "$top"
done
rm -rf /var/tmp/hopline-jobs-*
