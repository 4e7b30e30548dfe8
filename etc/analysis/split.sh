#!/bin/sh
# Deals the lines of events.txt out to part1.txt, part2.txt and so on.
# Each line is a made-up pair of muons: their mass in GeV, and their two charges.
awk -v parts="$1" '{ print > ("part" (NR % parts + 1) ".txt") }' events.txt
