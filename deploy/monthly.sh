#!/bin/sh
# Runs campaign.yaml once in each calendar month, into runs/YYYY-MM, and then compares the months.
# Start it in the folder that holds campaign.yaml and inventory.yaml, as often as you like.
#
# RUN_OPTIONS and COMPARE_OPTIONS go to those two commands. MONTH stands in for this month.
set -eu

month=${MONTH:-$(date +%Y-%m)}

# An unfinished run holds the phones, and a person may have stopped it for a reason.
for run in runs/????-??; do
    [ -e "$run/manifest.json" ] || continue
    if ! feedaudit status "$run" --json | grep -q '^  "state": "finished"'; then
        echo "$run is not finished, so nothing is started. See: feedaudit status $run" >&2
        exit 1
    fi
done

if [ ! -e "runs/$month/manifest.json" ]; then
    # A campaign with no `name` or `seed` takes both from its file's name. So each month's copy
    # deals the arms anew. It also stays as it was, which `resume` needs.
    cp campaign.yaml "$month.yaml"
    feedaudit run "$month.yaml" --out "runs/$month" ${RUN_OPTIONS:-} &
    # The run alone gets the order to stop, so that it can park the phones before Ray ends.
    trap 'kill $!; wait; exit 1' TERM INT
    wait $!
    trap - TERM INT
fi

set --
for run in runs/????-??; do
    if [ -e "$run/manifest.json" ]; then set -- "$@" "$run"; fi
done
if [ $# -gt 1 ]; then
    feedaudit compare "$@" --out series.html ${COMPARE_OPTIONS:-}
fi
