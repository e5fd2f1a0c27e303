# shellcheck shell=sh disable=SC2034,SC2154
# Replaces a file's content so that it ends up old or new, never partial.
#
# The whole content is staged first. It is then renamed over the file if that keeps everything else
# about it, and is otherwise written over it in place, with a copy to go back to.

# Whether $1 does not exist. Ends the script if it is out of reach for another reason, such as a
# loop or a link that the kernel refuses to follow.
absent() {
    [ -e "$1" ] && return 1
    reason=$(stat -L "$1" 2>&1) && return 1
    case $reason in *"No such file or directory") return 0 ;; esac
    printf '%s\n' "$reason" >&2
    exit 1
}

# Sets $folder to the nearest ancestor of $1 that exists; the root is the empty string.
nearest_folder() {
    folder=${1%/*}
    until [ -e "$folder/" ]; do folder=${folder%/*}; done
}

# Sets $file to where the symbolic link $1 leads. The dot protects a target's final newline.
follow() {
    file=$1
    while [ -L "$file" ]; do
        link=$(readlink -n "$file" && echo .) || exit
        case $link in /*) file=${link%.} ;; *) file=${file%/*}/${link%.} ;; esac
    done
}

# Runs `$1 FOLDER` in the file's folder, or failing that in the first place where it succeeds.
anywhere() {
    for place in "$folder" "${TMPDIR:-/tmp}" /var/tmp /dev/shm "${HOME:-/tmp}"; do
        { "$1" "$place"; } 2>/dev/null && return
    done
    "$1" "$folder"
}

# Prints the name of a new folder in $1, with mode 700 and a name that nobody can foresee.
private_folder() { exec mktemp -d "$1/.hopline-XXXXXXXXXX"; }

# create NAME DESCRIPTOR: opens a new file. $opened reaches it by descriptor where that is possible,
# so that the folder's owner cannot swap it for a link.
create() {
    set -C
    eval "command exec $2>\"\$1\""
    set -- "$1" "$2" $?
    set +C
    opened=$1
    [ ! -e "/proc/self/fd/$2" ] || opened=/proc/self/fd/$2
    # set -C lets a FIFO or a device through.
    [ "$3" = 0 ] && [ -f "$opened" ]
}

# Creates the staged file in the folder $1, as descriptor 3. $stage is its name; $staged reaches it.
open_stage() {
    stage=$1/.hopline-$nonce
    create "$stage" 3 && staged=$opened
}

# As open_stage, where nobody else can read it: a default ACL overrides the umask.
open_private_stage() {
    discard_stage
    place=$1
    shelter=$(private_folder "$1") && open_stage "$shelter"
}

# Stages a small content beside $file if it proves private there, which saves three processes.
# Sets $alike if nothing but a mode with no special bit, an ACL and attributes is left to copy.
# shellcheck disable=SC2046 # These are numbers.
open_quick_stage() {
    place=$folder
    [ -n "$announced" ] && open_stage "$folder" || return
    set -- $(examine '%a %h:%u:%g' '%Lp %l:%u:%g' -L "$staged" "$file")
    [ "$#:${1-}" = 4:600 ] || return
    [ "$2" != "$4" ] || [ "${#3}" -gt 3 ] || alike=yes
} 2>/dev/null

# Creates the backup in the folder $1, as descriptor 4. Entering its private folder pins that.
# shellcheck disable=SC3067 # Every sh in use has -O.
open_backup() {
    discard_backup
    vault=$(private_folder "$1") && cd -P "$vault" && [ -O . ] &&
        backup=$vault/.hopline-$nonce.old && create ".hopline-$nonce.old" 4 && saved=$opened
}

# discard FILE FOLDER
discard() {
    [ ! -e "$1" ] || rm -f "$1"
    [ -z "$2" ] || rmdir "$2"
} 2>/dev/null
discard_stage() { discard "$stage" "$shelter"; stage='' shelter=''; }
discard_backup() { discard "$backup" "$vault"; backup='' vault=''; }

# Stages and flushes standard input, and sets $size. Ends the script unless all of it came.
receive() {
    if [ -n "$announced" ]; then
        size=$announced
        # With two block sizes, dd gathers its input, and so writes a whole block only if all came.
        report=$(exec dd ibs=$((size + 1)) obs="$size" conv=fsync 2>&1 >&3) || {
            printf '%s\n' "$report" >&2
            exit 1
        }
        case $report in *"1+0 records out"*) return ;; esac
        exit "$INCOMPLETE"
    fi
    cat >&3 || exit
    if [ -n "$sealed" ]; then
        seal=$(tail -c 64 "$staged") || exit
        size=${seal##* }
        [ "${#seal} ${seal%% *}" = "64 $nonce" ] || exit "$INCOMPLETE"
    else
        size=$(examine %s %z -L "$staged") || exit
    fi
    settle "$staged" "$size" || exit
}

# settle FILE SIZE: cuts the file to that size and flushes it, which also reports delayed errors.
settle() {
    dd if=/dev/null of="$1" bs=1 seek="$2" conv=fsync
}

# Renames the staged file over $file, if it can be made the same in all but content. Only GNU cp
# can tell and copy ACLs and extended attributes. A bind-mounted file refuses the rename.
swap() {
    [ "$place" = "$folder" ] &&
        cp --attributes-only --preserve=all --no-preserve=timestamps,links "$file" "$staged" ||
        return
    if [ -z "$alike" ]; then
        # Owner, mode and the number of links, which for the staged file is one, must be the same.
        both=$(stat -L --printf '%h %u %g %a/' "$file" "$staged") &&
            [ "$both" = "${both%%/*}/${both%%/*}/" ] || return
    fi
    mv -f "$stage" "$file"
} 2>/dev/null

# pour FROM SIZE: writes over $file without truncating it first. It so keeps its blocks, and the
# old content still fits when the disk is full.
pour() {
    cat "$1" 1<>"$file" && settle "$file" "$2" || return
    # Writing clears setuid and setgid, unless root does it. The owner can put them back.
    case $old_mode in
    ????) [ "$(examine %a %Mp%Lp "$file")" = "$old_mode" ] || chmod "$old_mode" "$file" || : ;;
    esac
}

overwrite() {
    # A setting of the kernel (proc, sysfs, cgroup, cgroup2, configfs, debugfs, tracefs) takes one
    # write, and what it reads as is not something to write back.
    case $(stat -f -c %t "$file" 2>/dev/null) in
    9fa0 | 62656572 | 27e0eb | 63677270 | 62656570 | 64626720 | 74726163)
        cat "$staged" >"$file"
        return
        ;;
    esac
    true 1<>"$file" || return
    anywhere open_backup || return
    cat "$file" >&4 && old_size=$(examine %s %z -L "$saved") || return
    old_mode=$(examine %a %Mp%Lp "$file")
    pour "$staged" "$size" && return
    pour "$saved" "$old_size" && return 1
    printf '\n%s\n' "$backup" >&2
    backup='' vault=''
    exit "$DAMAGED"
}

# put PATH: makes standard input the content of PATH, and sets $size and $created.
# With $sealed, the input counts only if it ends in 64 bytes of $nonce, spaces and its own size,
# since a cut link also looks like its end.
# With $announced, it counts only if it has that many bytes, and needs no seal.
# With $expected, the file must still have that version. With $mode, a new file gets that mode.
put() {
    stage='' shelter='' backup='' vault='' alike='' created=''
    trap 'trap "" HUP INT PIPE TERM; discard_stage; discard_backup' EXIT
    trap 'exit 1' HUP INT PIPE TERM

    if absent "$1"; then
        [ -z "$expected" ] || exit "$CHANGED"
        created=yes
        follow "$1"
        nearest_folder "$file"
        place=$folder
        if [ -z "$mode" ]; then open_stage "$folder"; else open_private_stage "$folder"; fi || exit
    else
        require_file "$1"
        [ -w "$1" ] || true >>"$1" || exit
        follow "$1"
        folder=${file%/*}
        umask 077
        open_quick_stage || anywhere open_private_stage || exit
    fi

    receive
    if [ -n "$expected" ]; then
        [ -f "$file" ] && [ "$(version "$file" | tr -cs 0-9a-f -)" = "$expected-" ] || exit "$CHANGED"
    fi

    # From here on the write goes to its end, whatever becomes of the link.
    trap '' HUP INT PIPE TERM
    if [ -f "$file" ]; then
        created=
        umask 077
        # In a sticky folder, fs.protected_regular keeps even root from another user's file, but
        # only on opening it. Elsewhere it is not opened, so that a running program can be replaced.
        # shellcheck disable=SC3065,SC3067 # Every sh in use has -k and -O.
        [ ! -k "${file%/*}/" ] || [ -O "$file" ] || true >>"$file" || exit
        swap || overwrite || exit
    else
        [ ! -e "$file" ] || require_file "$file"
        [ -z "$mode" ] || chmod "$mode" "$staged" || exit
        [ "$folder" = "${file%/*}" ] || (umask "$umask" && mkdir -p "${file%/*}") || exit
        mv -f "$stage" "$file" || exit
    fi
}

# For a copy: if $path is a folder, the copy goes into it as $name. An earlier copy may have left a
# link by that name, which the caller did not ask to have followed.
aim() {
    [ -n "$name" ] || return 0
    case $path in */) ;; *) [ -d "$path" ] || return 0 ;; esac
    path=${path%/.}
    path=${path%/}/$name
    [ ! -L "$path" ] || conflict "$path"
}

conflict() {
    printf '\n%s\n' "$1" >&2
    exit "$CONFLICT"
}
