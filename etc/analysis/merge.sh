#!/bin/sh
# Adds up the parts' histograms.
awk '{ count[$1] += $2 } END { for (bin in count) print bin, "GeV", count[bin] }' ./*.hist | sort -n >mass.txt
