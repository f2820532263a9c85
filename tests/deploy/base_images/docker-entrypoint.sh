#!/bin/sh
# Initialises $PGDATA if it is empty, and runs the server as the postgres user.
set -eu
install -d -o postgres -g postgres -m 700 "$PGDATA"
if [ ! -s "$PGDATA/PG_VERSION" ]; then
    gosu postgres initdb --no-sync --auth trust --set listen_addresses='*'
    echo "host all all all $POSTGRES_HOST_AUTH_METHOD" >>"$PGDATA/pg_hba.conf"
fi
exec gosu postgres "$@"
