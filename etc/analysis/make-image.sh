#!/bin/sh
# Makes the folder `image`, a tiny container image, from a static BusyBox such as Debian's busybox-static.
set -e
cd "$(dirname "$0")"
mkdir -p image/bin image/dev image/etc image/proc image/srv image/sys image/tmp image/var/tmp
cp "$(command -v busybox)" image/bin/busybox
for program in sh awk; do ln -sf busybox "image/bin/$program"; done
# HTCondor runs an image's test before it trusts the image.
mkdir -p image/.singularity.d
echo '#!/bin/sh' >image/.singularity.d/test
chmod +x image/.singularity.d/test
echo 1.01 >image/calibration
