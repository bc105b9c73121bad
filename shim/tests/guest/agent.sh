#!/bin/sh
# An agent with a one-row prompt. It writes down how it was started and what is typed at it, and
# runs whatever the test sends down its pipe. Its first argument is the folder for all that.
desk=$1
shift
echo $$ >>"$desk/starts"
printf '%s\0' "$@" >"$desk/arguments"
env >"$desk/variables"
(while :; do . "$desk/pipe"; done) &
while printf '\033[2J\033[H>' && read -r line; do
    printf '%s\n' "$line" >>"$desk/typed"
    printf '{"prompt":"%s"}' "$line" | recado-shim hook Prompt
done
