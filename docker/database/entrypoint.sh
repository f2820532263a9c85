#!/usr/bin/env bash
# Upgrades a PostgreSQL 17 cluster in the volume's root to $PGDATA, then runs the base image's entrypoint.
# The old cluster is copied, and $PGDATA appears by a rename, so an interrupted upgrade restarts from the beginning.
set -euo pipefail
old_data=/var/lib/postgresql
old_bin=/usr/lib/postgresql/17/bin
new_data=$PGDATA.incomplete

if [ -s "$old_data/PG_VERSION" ] && [ ! -s "$PGDATA/PG_VERSION" ]; then
    echo "Upgrading the database from PostgreSQL 17"
    cd /tmp
    # pg_upgrade requires a clean shutdown, and the old container may have been killed.
    gosu postgres "$old_bin/pg_ctl" start --pgdata "$old_data" --timeout 600 --options "-c listen_addresses="
    gosu postgres "$old_bin/pg_ctl" stop --pgdata "$old_data" --timeout 600
    rm -rf "$new_data"
    # pg_upgrade requires equal checksum settings, and checksums are off by default in 17.
    gosu postgres initdb --no-data-checksums --auth trust --no-instructions "$new_data"
    gosu postgres pg_upgrade --old-bindir "$old_bin" --old-datadir "$old_data" --new-datadir "$new_data"
    cp --preserve "$old_data"/{pg_hba.conf,postgresql.conf,postgresql.auto.conf} "$new_data"
    sync --file-system "$new_data"
    mv --no-target-directory "$new_data" "$PGDATA"
fi
exec docker-entrypoint.sh "$@"
