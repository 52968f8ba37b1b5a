# shellcheck shell=bash
# Completion for benchline. With the bash-completion package, the command's own arguments complete
# as they would without benchline.

_benchline_offer() {
    mapfile -t COMPREPLY < <(compgen "$@")
}

_benchline_value() {
    local option=$1 word=$2 pids
    case $option in
    -b | --buffer) _benchline_offer -W 'line none keep' -- "$word" ;;
    --ptrace) _benchline_offer -W 'auto always never' -- "$word" ;;
    -p | --pid | --why)
        pids=$(compgen -G '/proc/[0-9]*')
        _benchline_offer -W "${pids//\/proc\//}" -- "$word"
        ;;
    -o | --output | --export-*) _benchline_offer -f -- "$word" ;;
    esac
}

_benchline() {
    local with_value='--output --interval --buffer --ptrace --phase --timeout --kill-after --pid
        --why --expect --fail-over --export-json --export-csv --export-trace --export-html
        --export-svg'
    local flags='--quiet --live --pty --no-capture --pss --gpu --wait-all --report --timeline
        --compare --help --version'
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
        elif [[ $word =~ ^-q*([oibp])$ ]]; then
            pending=-${BASH_REMATCH[1]}
        elif [[ " $with_value " == *[[:space:]]"$word"[[:space:]]* ]]; then
            pending=$word
        fi
        [[ $pending =~ ^(-p|--pid|--why)$ ]] && operands=none
    done

    if [[ $pending ]]; then
        _benchline_value "$pending" "${current#=}"
    elif ((i == COMP_CWORD)) && [[ ! $ended && $current == -* ]]; then
        _benchline_offer -W "$with_value $flags" -- "$current"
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
