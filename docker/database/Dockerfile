# PostgreSQL 18, plus the binaries that pg_upgrade needs to read a volume written by PostgreSQL 17.
FROM docker.io/library/postgres:17-trixie AS previous

FROM docker.io/library/postgres:18-trixie
COPY --from=previous /usr/lib/postgresql/17 /usr/lib/postgresql/17
COPY --from=previous /usr/share/postgresql/17 /usr/share/postgresql/17
COPY entrypoint.sh /usr/local/bin/upgrade-entrypoint.sh
ENTRYPOINT ["bash", "/usr/local/bin/upgrade-entrypoint.sh"]
CMD ["postgres"]
