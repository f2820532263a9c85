# Substitutes for the official postgres image, with the same paths, user and entrypoint name.
# The build context is a conda-forge environment.
FROM localhost/debian
ARG VERSION
ARG DATA_DIRECTORY
COPY . /usr/lib/postgresql/$VERSION
RUN useradd --system --uid 999 --user-group postgres \
    && mv /usr/lib/postgresql/$VERSION/docker-entrypoint.sh /usr/local/bin \
    && mkdir -p /usr/share/postgresql/$VERSION \
    && install -d -o postgres -g postgres -m 1777 /var/lib/postgresql
ENV PATH=/usr/lib/postgresql/$VERSION/bin:/usr/local/bin:/usr/sbin:/usr/bin LANG=C.UTF-8 PGDATA=$DATA_DIRECTORY
STOPSIGNAL SIGINT
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["postgres"]
