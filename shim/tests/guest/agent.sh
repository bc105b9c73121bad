#!/bin/sh
# An agent with a one-row prompt. It records how it was started and what is typed at it, and
# runs whatever the test sends down its pipe. Its first argument is the folder for all that.
folder=$1
shift
echo $$ >>"$folder/starts"
printf '%s\0' "$@" >"$folder/arguments"
env >"$folder/variables"
(while :; do . "$folder/pipe"; done) &
while printf '\033[2J\033[H>' && read -r line; do
    printf '%s\n' "$line" >>"$folder/typed"
    printf '{"prompt":"%s"}' "$line" | recado-shim hook Prompt
done
