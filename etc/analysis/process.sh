#!/bin/sh
# Counts one part's pairs of opposite charge by their mass, in bins of 5 GeV. Only the container has the calibration.
set -e
read -r scale </calibration
awk -v scale="$scale" '
  $2 != $3 { count[5 * int(scale * $1 / 5)]++ }
  END { for (bin in count) print bin, count[bin] }' "part$1.txt" >"part$1.hist"
