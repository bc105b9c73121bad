#!/bin/sh
# Usage: load BOOT. Keeps a host busy, and prints a line on the console for each thing that Recado has
# acknowledged. The console is outside the VM, so those lines outlive a power cut.
boot=$1
cd ~/project || exit
acknowledged() { echo "acknowledged $*" >/dev/console; }

# The senders pause, or they would leave the landings little of the one emulated processor.
send() {
    while name=$boot-$1-$((count += 1)); do
        recado-shim send reader "Message $name." && acknowledged message "$name"
        sleep 0.5
    done
}

send_files() {
    while name=$boot-$((count += 1)); do
        seq 500 | sed "s/.*/Line & of $name./" >"/tmp/file-$name"
        recado-shim send reader "File $name." --file "/tmp/file-$name" && acknowledged file "$name"
        sleep 2
    done
}

# Each worktree is made one round before its work lands, so that a power cut finds some of each.
land() {
    while name=job-$boot-$((count += 1)); do
        started=$(recado run idle --detach --worktree --name "$name" --json) || return
        if [ -n "${earlier:-}" ]; then
            echo "$earlier" >"$folder/$earlier"
            recado merge "$earlier" && acknowledged landing "$earlier"
            recado archive "$earlier"
        fi
        acknowledged worktree "$name"
        earlier=$name folder=$(echo "$started" | grep -o '/root/.recado/work/[^"]*')
    done
}

send a &
send b &
send_files &
land &
# Nothing syncs this file, so the test can tell that a cut has lost something.
while name=$boot-$((count += 1)); do echo "$name" >>~/unsynced && acknowledged unsynced "$name" && sleep 0.5; done
