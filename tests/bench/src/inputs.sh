# shellcheck shell=sh
# Makes the input named $input in the current folder. Trees are real code from the image's packages.
# $scale is 1, or 10 for ten times the files or bytes.
set -e
: "${input:?}" "${scale:?}" "${mebibytes:?}"
[ ! -e "$input" ] || exit 0
here=$PWD

# Copies the files named on standard input. rclone shows no modes, so none may differ.
collect() {
    mkdir "$here/$input"
    xargs -d '\n' cp --parents -t "$here/$input"
    find "$here/$input" -type f -exec chmod 644 {} +
}

# pick USUAL LARGE
pick() {
    if [ "$scale" = 1 ]; then echo "$1"; else echo "$2"; fi
}

case $input in
tree)
    cd /usr/share
    if [ "$scale" = 1 ]; then
        find zsh/functions -type f | collect
    else
        cd /usr
        find share lib include -type f -readable -size -400k | collect
    fi
    ;;
source)
    cd /usr/lib/python3.*
    # shellcheck disable=SC2046 # A list of folders.
    find $(pick 'email importlib logging' .) -type f -name '*.py' | collect
    cd "$here/source"
    # Files older than the index spare git a second look at them.
    find . -type f -exec touch -d '1 hour ago' {} +
    git init -q
    git add .
    git -c user.name=bench -c user.email=bench@localhost commit -q -m 'Add the sources'
    echo '# changed' >>email/utils.py
    echo 'new' >logging/notes.txt
    cp .git/index "$here/source.index"
    ;;
thousand)
    cd /usr/share/vim/vim[0-9]*
    find . -type f -name '*.vim' | sort | head -n 1000 | collect
    # The image has too few such files for more than copies.
    cd "$here"
    for number in $(seq 2 "$scale"); do cp -r thousand "thousand.$number"; done
    for number in $(seq 2 "$scale"); do mv "thousand.$number" "thousand/$number"; done
    ;;
few)
    cd /usr/lib/python3.*/encodings
    find . -name '[c-z]*.py' ! -name charmap.py | sort | head -n $((9 * scale)) | collect
    ;;
small)
    mkdir small
    for number in $(seq $((50 * scale))); do
        { echo 'changes:' && seq -f "%0$((4 * scale - 1)).0f" "$number" $((number + 999)); } >"small/$((number - 1))"
    done
    ;;
bulk)
    head -c "$((mebibytes * scale))M" /dev/urandom >bulk
    ;;
esac
