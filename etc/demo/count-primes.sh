#!/bin/sh
# Counts the primes in a range, with one worker for each core that the job was given.
set -eu
from=$1 to=$2 cores=${WMLITE_CORES:-1}

worker=0
while [ "$worker" -lt "$cores" ]; do
  awk -v from="$from" -v to="$to" -v worker="$worker" -v cores="$cores" 'BEGIN {
    for (block = from + worker * 1000; block <= to; block += cores * 1000)
      for (n = block; n < block + 1000 && n <= to; n++) {
        for (d = 2; d * d <= n && n % d; d++);
        found += n > 1 && d * d > n
      }
    print found + 0
  }' >"part.$worker" &
  worker=$((worker + 1))
done
wait

awk '{ total += $1 } END { print total }' part.* >primes.txt
echo "job $WMLITE_JOB_ID: $(cat primes.txt) primes from $from to $to, on $cores core(s) at $WMLITE_SITE"
