# Substitutes for the official python image. The build context is a conda-forge environment.
FROM localhost/debian
COPY . /opt/python
ENV PATH=/opt/python/bin:/usr/sbin:/usr/bin LANG=C.UTF-8
# For the build: pip trusts the host's certificates, and the engine compiles faster without optimisation.
ENV PIP_CERT=/etc/ssl/certs/ca-certificates.crt COGMATCH_OPT_LEVEL=0
