# shellcheck shell=sh
# Makes the input named $input in the current folder. Trees are real code from the image's packages.
set -e
: "${input:?}" "${large:?}" "${mebibytes:?}"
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
    if $large; then echo "$2"; else echo "$1"; fi
}

case $input in
tree)
    cd /usr/share
    # shellcheck disable=SC2046 # A list of folders.
    find $(pick 'zsh/functions' 'zsh vim fish perl') -type f | collect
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
    find . -type f -name '*.vim' | sort | head -n "$(pick 1000 10000)" | collect
    ;;
few)
    cd /usr/lib/python3.*/encodings
    find . -name 'cp*.py' -o -name 'iso*.py' -o -name 'mac*.py' | grep -v __ | sort | head -n "$(pick 9 90)" | collect
    ;;
small)
    mkdir small
    for number in $(seq 0 49); do seq "$number" 1000 >"small/$number"; done
    ;;
bulk)
    head -c "${mebibytes}M" /dev/urandom >bulk
    ;;
esac
