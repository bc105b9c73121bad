#!/bin/sh
# Usage: start.sh TOOLS FOLDER. Boots FOLDER/initrd, and returns while the VM runs. What the VM sends
# to CID 2, port 5835, arrives on FOLDER/v.sock_5835. FOLDER/disk.img, if it exists, is its disk.
set -eu
tools=$1
cd "$2"
echo started >>starts

rm -f vhost.sock v.sock
"$tools/bin/vhost-device-vsock" --guest-cid 3 --socket "$PWD/vhost.sock" --uds-path "$PWD/v.sock" \
    >vhost.log 2>&1 &
until [ -S vhost.sock ]; do
    kill -0 $!
    sleep 0.1
done

set --
[ ! -e disk.img ] || set -- -drive file=disk.img,format=raw,if=virtio
exec "$tools/bin/qemu-system-x86_64" "$@" -daemonize -accel tcg -machine q35,memory-backend=memory \
    -m 512M -object memory-backend-memfd,id=memory,size=512M,share=on \
    -chardev socket,id=vsock,path=vhost.sock -device vhost-user-vsock-pci,chardev=vsock \
    -nodefaults -nic none -display none -no-reboot \
    -serial file:console.log -serial unix:shell.sock,server=on,wait=off \
    -kernel "$tools/kernel" -initrd initrd -append 'console=ttyS0 quiet panic=-1 recado.test-vm'
