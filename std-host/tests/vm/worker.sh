#!/bin/sh
# A scripted agent. It forwards lines from the pipe `calls` to the static shim, and saves the shim's
# output in `results`.
set -eu
here=/tmp/workers/$RECADO_SESSION
mkdir -p "$here"
echo $$ >"$here/pid"
echo "$PWD" >"$here/folder"
recado-shim hook busy

mkfifo "$here/calls"
# The pipe is held open, so that the shim does not see an end of file after each writer.
exec 3<>"$here/calls"
recado-shim mcp <"$here/calls" >"$here/results" 3>&- &
wait
