#!/bin/busybox sh
# The VM's first process.
[ $$ = 1 ] || exit 1
/bin/busybox --install -s /bin
set -e
export PATH=/bin HOME=/root LANG=C.UTF-8

mkdir -p /proc /dev /tmp /root
mount -t proc proc /proc
grep -qw recado.test-vm /proc/cmdline
mount -t devtmpfs dev /dev
mkdir -p /dev/pts
mount -t devpts pts /dev/pts
for module in /modules/*; do insmod "$module"; done

# The test's shell: it reads one command per line, and prints its output and then its status.
exec 3<>/dev/ttyS1
stty raw -echo <&3
echo 'the VM is up'
[ ! -e /etc/rc ] || sh /etc/rc 3>&- &
# Busybox's `read` drops what it has of a line when a child ends, and every orphan is a child of the
# first process. So another process reads, and this one only reaps.
while read -r command <&3; do
    status=0
    sh -c "$command" </dev/null >&3 2>&1 3>&- || status=$?
    printf '\n@@ %s\n' $status >&3
done &
wait $!
