#!/bin/sh
# A scripted agent. It passes what is written to its `calls` on to the static shim, and keeps the
# `results`.
set -eu
here=/tmp/workers/$RECADO_SESSION
mkdir -p "$here"
echo $$ >"$here/pid"
echo "$PWD" >"$here/folder"
recado-shim hook busy

mkfifo "$here/calls"
# Held open, so that the shim's input does not end with each writer.
exec 3<>"$here/calls"
recado-shim mcp <"$here/calls" >"$here/results" 3>&- &
wait
