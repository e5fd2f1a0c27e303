# The hooks of fish 3.4 and later, read after the user's start-up files. The daemon's answers are
# POSIX text, and fish's `read` is a line editor, so whatever waits for one does so in /bin/sh.

# Prints a marker of up to two fields, in one write, so that no other output splits it.
function __hopline_mark
    set -l fish_trace
    set -l fields "$__hopline_token;"$argv[2..]
    printf '\e]7770;%s%s\n%s%s%s\a' $__hopline_token $argv[1] "$fields[1]" "$fields[2]" $__hopline_token
end

# Runs sh text, with the shared hooks defined. It travels on a pipe, since it holds the secret.
function __hopline_sh
    set -l fish_trace
    printf '%s\n' $__hopline_common "__hopline_token=$__hopline_token" \
        '__hopline_standing() { :; }' '__hopline_is_main() { :; }' "$argv[1]; exit" |
        command /bin/sh -s -- $argv[2..]
end

# Prints the daemon's answer to a marker.
function __hopline_ask
    __hopline_sh '__hopline_ask "$@" <>/dev/tty && printf %s "$__hopline_reply"' $argv
end

function __hopline_standing
    set -l fish_trace
    set -l __hopline_now (set --export --long)
    if test "$__hopline_now" != "$__hopline_exported"
        for __hopline_name in (set --export --names | string match --invert --regex '^(?:PWD|OLDPWD|_)$')
            __hopline_mark variable $__hopline_name "$$__hopline_name"
        end
        set -g __hopline_exported $__hopline_now
    end
    __hopline_mark standing $PWD $umask
end

function __hopline_follow
    if isatty stdin; and isatty stdout
        __hopline_standing
        # That sh cannot retake the terminal, and this shell does so only at its next prompt.
        __hopline_sh '__hopline_abandon() { kill -URG $PPID; }; __hopline_retake() { false; }
            __hopline_follow "$@" <&1' $argv
        set -l code $status
        test $code -le 128; or set -g __hopline_killed $code
        return $code
    else
        command $argv
    end
end

# Gives up the rest of the line. An interrupt does that only while no function handles it.
function __hopline_abandon --on-signal URG
    set -l handlers (functions --handlers-type signal | string replace --filter 'SIGINT ' '')
    for name in $handlers
        set -ga __hopline_handlers (functions -- $name)
        functions --erase -- $name
    end
    command /bin/sh -c 'kill -INT $PPID'
end

function __hopline_preexec --on-event fish_preexec
    set -l hidden ''
    if string match -q ' *' -- $argv[1]; or test -n "$fish_private_mode"
        set hidden 1
    end
    __hopline_mark line $argv[1] $hidden
    __hopline_wrap $argv[1]
    __hopline_mark started
    # `exec` is a keyword, so this is the last chance to put a followed shell in this one's place.
    if string match -qr '^\s*exec +[\w/$][\w/$". -]*$' -- $argv[1]
        eval set -l call (string replace exec '' -- $argv[1])
        if command -q -- $call[1]
            set -l answer (__hopline_ask follow exec $call)
            string match -q '*exec /bin/sh *' -- $answer; and exec /bin/sh -c $answer
        end
    end
end

# fish cannot run a function in the background, so ours stand in for one line at a time, and not for
# a line that puts something there, itself or through a function that it names.
function __hopline_wrap
    set -l called (string match --all --regex '\w[\w.-]*' -- $argv[1])
    for name in $called[1..20]
        functions -q -- $name; and set -a argv (functions -- $name)
    end
    string match -qr '(?<![&>])&(?![&>|])' -- $argv; and return
    for name in $__hopline_programs
        # A function of the user's own by that name stays.
        if not functions -q $name
            function $name --inherit-variable name --description hopline
                __hopline_follow $name $argv
            end
            set -ga __hopline_wrapped $name
        end
    end
end

function __hopline_postexec --on-event fish_postexec
    set -g __hopline_status $status
    __hopline_mark done
    # A background job or an assignment leaves the status of the command before it.
    test $status_generation != "$__hopline_generation"; or set __hopline_status 0
    set -g __hopline_generation $status_generation
    for name in $__hopline_wrapped
        set -l details (functions --details --verbose $name)
        test "$details[5]" = hopline; and functions --erase $name
    end
    set -g __hopline_wrapped
    if set -q __hopline_handlers
        string join \n -- $__hopline_handlers | source
        set -e __hopline_handlers
    end
end

# Themes replace fish_prompt and virtual environments wrap it, so the prefix goes before it.
function __hopline_add_prefix
    functions fish_mode_prompt | string match -q '*__hopline_*'; and return
    functions --erase __hopline_mode_prompt
    functions -q fish_mode_prompt; and functions --copy fish_mode_prompt __hopline_mode_prompt
    function fish_mode_prompt
        set -g __hopline_prefixed
        printf %s $__hopline_prefix
        functions -q __hopline_mode_prompt; and __hopline_mode_prompt
    end
end

# The terminal is raw before this event, so the line editor is as good as ready.
function __hopline_prompt --on-event fish_prompt
    if set -q __hopline_killed
        __hopline_ask back $__hopline_killed >/dev/null
        set -e __hopline_killed
    end
    test -z "$__hopline_prefix"; or set -e __hopline_prefixed; or __hopline_add_prefix
    __hopline_standing
    __hopline_mark prompt $__hopline_status
    __hopline_mark ready
end

# Takes a line from the daemon. fish would keep one that does not parse, so that fails here instead.
function __hopline_fetch
    if commandline | string length -q
        __hopline_mark occupied
        return
    end
    set -l line (__hopline_ask fetch | string collect)
    commandline --replace -- "$line"
    if not string length -q -- (string trim -- "$line"); or commandline --is-valid
        commandline -f execute
        return
    end
    echo
    __hopline_mark line $line ''
    __hopline_mark started
    set -l fish (status fish-path)
    printf '%s\n' $line | $fish --no-config --no-execute
    __hopline_mark done
    set -g __hopline_status 127
    commandline --replace ''
    commandline -f execute
end

set -e __hopline_hooks
for __hopline_name in __hopline_common __hopline_nonce __hopline_prefix
    set -gu $__hopline_name $$__hopline_name
end
set -gu __hopline_programs (for name in (string split ' ' $__hopline_programs); command -q $name; and echo $name; end)
set -g __hopline_status 0
set -g __hopline_generation $status_generation
set -g __hopline_token $__hopline_nonce
begin
    set -l fish_trace
    set -l secret (command /bin/sh -c 'command -p od -An -N12 -tx1 /dev/urandom' | string replace -a ' ' '')
    __hopline_mark secret $secret
    set -g __hopline_token $secret
end
for __hopline_name in default insert
    if string match -q '3.*' $version
        bind -M $__hopline_name \e'[24;8~' __hopline_fetch
    else
        bind -M $__hopline_name ctrl-alt-shift-f12 __hopline_fetch
    end
end
