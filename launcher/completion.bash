# shellcheck shell=bash
# Completion for benchline. With the bash-completion package, the command's own arguments complete
# as they would without benchline. The options come from --help.

_benchline_offer() {
    mapfile -t COMPREPLY < <(compgen "$@")
}

# Prints what --help says that an option takes, such as FILE; nothing for a flag.
_benchline_argument() {
    [[ ${2//$'\n'/ } =~ \ $1(,\ --[a-z-]+)?\ ([A-Z\[][^ ]*|[a-z-]+\|[^ ]+)\  ]] && echo "${BASH_REMATCH[2]}"
}

_benchline() {
    local help
    help=$("${COMP_WORDS[0]}" --help 2>/dev/null | grep '^ *-')
    local current=${COMP_WORDS[COMP_CWORD]} operands=command pending='' ended='' word i
    COMPREPLY=()

    for ((i = 1; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if [[ $pending ]]; then
            # Bash splits --option=value into three words.
            [[ $word == = ]] || pending=''
        elif [[ $ended || $word != -?* ]]; then
            [[ $operands == command ]] && break
        elif [[ $word == -- ]]; then
            ended=yes
        elif [[ $word == --report || $word == --compare ]]; then
            operands=files
        else
            pending=$(_benchline_argument "${word/#-q/-}" "$help")
        fi
        [[ $pending == PID ]] && operands=none
    done

    if [[ $pending == PID ]]; then
        word=$(compgen -G '/proc/[0-9]*')
        _benchline_offer -W "${word//\/proc\//}" -- "${current#=}"
    elif [[ $pending == *\|* ]]; then
        _benchline_offer -W "${pending//|/ }" -- "${current#=}"
    elif [[ $pending ]]; then
        [[ $pending == FILE ]] && _benchline_offer -f -- "${current#=}"
        return 0
    elif ((i == COMP_CWORD)) && [[ ! $ended && $current == -* ]]; then
        _benchline_offer -W "$(grep -oP '^ *(-\w, )?\K--[a-z-]+' <<<"$help")" -- "$current"
    elif [[ $operands == none ]]; then
        return
    elif [[ $operands == command ]] && declare -F _command_offset >/dev/null; then
        # Its newer versions read the caller's variables, which _init_completion sets.
        # shellcheck disable=SC2034
        local cur prev words cword
        _init_completion && _command_offset "$i"
    elif [[ $operands == command ]] && ((i == COMP_CWORD)); then
        _benchline_offer -c -- "$current"
    else
        _benchline_offer -f -- "$current"
    fi
}

complete -o filenames -F _benchline benchline
