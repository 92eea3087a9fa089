# shellcheck shell=bash
# Completes `kiln` from its own --help, so the two never differ.

# _kiln_choices COMMAND OPTION: the a|b|c that the help shows after the option.
_kiln_choices() {
    "${COMP_WORDS[0]}" "$1" --help 2>/dev/null | awk -v option="$2" '$1 == option && $2 ~ /\|/ { gsub(/\|/, " ", $2); print $2 }'
}

_kiln() {
    local kiln=${COMP_WORDS[0]} command=${COMP_WORDS[1]} word=$2 previous=$3 words
    if ((COMP_CWORD == 1)); then
        words=$("$kiln" --help | awk '/^Commands:/ { within = 1; next } !NF { within = 0 } within { print $1 }')
    elif [[ $word == -* ]]; then
        words=$("$kiln" "$command" --help 2>/dev/null | sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p')
    elif [[ $command == filter ]] && ((COMP_CWORD == 2)); then
        words=$(_kiln_choices filter --op)
    else
        words=$(_kiln_choices "$command" "$previous")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

# With nothing else to offer, the shell offers files.
complete -o default -F _kiln kiln
